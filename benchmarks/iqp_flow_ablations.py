"""What each part of the IQP flow buys, on the validation times of a tuning flow."""

from dataclasses import replace

import numpy as np

from bornbench.experiments.turbulence import Turbulence
from bornbench.fields.kolmogorov import Kolmogorov
from bornbench.generators.controls import AnchorInterpolation, AnchorSpline
from bornbench.generators.iqp import Iqp
from bornbench.generators.iqp_flow.fit import IqpFlowKeys
from bornbench.iqp.training import IqpTraining

COLUMNS = "pdf_js", "spectrum_error", "structure_error"


def main() -> None:
    anchors, held = Turbulence(data=Kolmogorov(flow_seed=1), model=Iqp()).split()
    times, truth = held["validation"]
    rng = np.random.default_rng(0)
    print(f"{len(times)} times: n_params, CX, correlation, {', '.join(COLUMNS)}")

    def show(name, fields, size, cx=0):
        distances = truth.distances(truth.measure(fields))
        scores = truth.correlations(fields).mean(), *(distances[key] for key in COLUMNS)
        row = " | ".join(f"{score:.4f}" for score in scores)
        print(f"| {name} | {size:,} | {cx:,} | {row} |", flush=True)

    def run(name, trained):
        show(
            name, trained.generate(times, rng), trained.n_params, trained.metrics.get("cx_count", 0)
        )

    run("anchor_interpolation", AnchorInterpolation().fit_fields(anchors, rng))
    run("anchor_spline", AnchorSpline().fit_fields(anchors, rng))
    default = Iqp().fit_fields(anchors, rng)
    run("default", default)
    for change in {"decoder": "mode"}, {"decoder": "mean"}, {"shots": 20_000}:
        run(str(change), replace(default, **change))
    run(
        "Gray code",
        Iqp().fit_fields(replace(anchors, codec=replace(anchors.codec, gray=True)), rng),
    )
    for name, model in {
        "untrained": Iqp(train=IqpTraining(steps=0)),
        "2 knots a gap": Iqp(flow=IqpFlowKeys(knots_per_gap=2)),
        "1 knot a gap, 1 gate a cell": Iqp(flow=IqpFlowKeys(knots_per_gap=1, gates_per_cell=1)),
        "weight up to 7": Iqp(max_weight=7, train=IqpTraining(steps=4000, lr=0.001)),
    }.items():
        run(name, model.fit_fields(anchors, rng))


if __name__ == "__main__":
    main()
