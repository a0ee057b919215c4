"""Tables III to IX of the MRF paper, and its faulty procedures rerun."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import StatisticsError, correlation

from bornbench.reports.comparison import Column, Comparison, mean_with_interval
from bornbench.reports.runs import Run, grouped, table

_VQC, _MPS = "entanglement", "mps_scaling"
_SHIFT_RULE = (
    "The paper's VQC was trained with the shift rule applied to the loss; see sweeps=as_published."
)
_INSTANCES = ("graph", "n", "seed")

_COMPARISONS = [
    Comparison(
        "amplitude",
        "Table III. Amplitude encoding",
        ["n"],
        [
            Column("fidelity", "amplitude", "fidelity"),
            Column("its floor", "amplitude", "fidelity_floor"),
            Column("TV", "amplitude", "tv"),
            Column("its floor", "amplitude", "tv_floor"),
            Column("CX", "amplitude", "cx_count"),
            Column("seconds", "amplitude", "seconds"),
        ],
        footnote="The paper's seconds are on a cloud simulator.",
    ),
    Comparison(
        "vqc_vs_mps",
        "Table IV. VQC against MPS",
        ["n"],
        [
            Column("VQC fidelity", _VQC, "fidelity"),
            Column("its floor", _VQC, "fidelity_floor"),
            Column("VQC parameters", _VQC, "n_params"),
            Column("MPS fidelity", _MPS, "fidelity"),
            Column("MPS parameters", _MPS, "n_params"),
        ],
        footnote=_SHIFT_RULE,
    ),
    Comparison(
        "costs",
        "Table VIII. Seconds to train or build",
        ["n"],
        [Column("VQC", _VQC, "train_seconds"), Column("MPS", _MPS, "train_seconds")],
        footnote="The paper's seconds are on a cloud simulator.",
    ),
    Comparison(
        "entanglement",
        "Table V. Entanglement strategies",
        ["ansatz"],
        [
            Column("fidelity", _VQC, "fidelity", interval=True),
            Column("its floor", _VQC, "fidelity_floor"),
            Column("untrained", _VQC, "fidelity_initial"),
            Column("product of marginals", _VQC, "fidelity_product"),
            Column("CX", _VQC, "cx_count"),
        ],
        pooled=_INSTANCES,
        footnote=_SHIFT_RULE,
    ),
    Comparison(
        "approximate_fidelities",
        "Table VI. Fidelity",
        ["n"],
        [
            Column("VQC", _VQC, "fidelity"),
            Column("mean field", "mean_field", "fidelity"),
            Column("amplitude", "amplitude", "fidelity"),
        ],
    ),
    Comparison(
        "approximate_marginals",
        "Table VI. Mean absolute error of the marginals",
        ["n"],
        [
            Column("VQC", _VQC, "marginal_mae"),
            Column("mean field", "mean_field", "marginal_mae"),
            Column("loopy BP", "loopy_bp", "marginal_mae"),
            Column("mean field converged", "mean_field", "converged"),
            Column("BP converged", "loopy_bp", "converged"),
        ],
        footnote="The paper does not name the instances behind this table.",
    ),
    Comparison(
        "hardness",
        "Table VII. Hardness",
        ["n"],
        [
            Column("head mass", "exact", "head_mass"),
            Column("entropy (bits)", "exact", "entropy_bits"),
            Column("max probability", "exact", "max_prob"),
        ],
    ),
    Comparison(
        "vqc_scaling",
        "Fig. 3. VQC by size and depth",
        ["n", "ansatz.depth"],
        [
            Column("fidelity", _VQC, "fidelity", interval=True),
            Column("parameters", _VQC, "n_params"),
            Column("compression", _VQC, "compression"),
        ],
        footnote="The paper's fidelity at depth 3 levels off between 0.44 and 0.49 from n = 10.",
    ),
    Comparison(
        "mps_scaling",
        "Table IX. MPS against the true MRF",
        ["n", "chi"],
        [
            Column("fidelity", _MPS, "fidelity", interval=True),
            Column("error of one run", _MPS, "fidelity_se"),
            Column("parameters", _MPS, "n_params"),
            Column("compression", _MPS, "compression"),
        ],
        footnote="Above n = 20 the paper compares two finite samples of a stand-in circuit.",
    ),
    Comparison(
        "shift_rule_as_published",
        "FAULTY PROCEDURE, as published: the shift rule applied to the loss (Table IV)",
        ["n"],
        [
            Column("fidelity", "entanglement_as_published", "fidelity"),
            Column("untrained", "entanglement_as_published", "fidelity_initial"),
        ],
        footnote="The rule holds for probabilities, not for a loss; see sweeps=vqc_vs_mps.",
    ),
    Comparison(
        "two_blocks_as_published",
        "FAULTY PROCEDURE, as published: only the two largest cliques are updated (Table I)",
        ["sampler"],
        [
            Column("tau, chain by chain", "ess", "tau_as_published"),
            Column("TV from the target", "ess", "tv"),
            Column("TV floor", "ess", "tv_floor"),
            Column("converged", "ess", "converged"),
        ],
        pooled=_INSTANCES,
        footnote="Variables outside the two cliques never move; see sweeps=ess.",
    ),
]


def entanglement_gains(runs: Sequence[Run], axes: Sequence[str]) -> str:
    """Each strategy against linear entanglement on the same instance."""
    trained = [run for run in runs if run.params["experiment"] == _VQC and not run.error]
    others = [key for key in axes if key != "ansatz"]
    linear = {run.settings(others): run for run in trained if run.params["ansatz"] == "linear"}
    keys = ["ansatz", *(key for key in others if key not in _INSTANCES)]
    rows = []
    for setting, members in grouped(trained, keys).items():
        paired = [run for run in members if run.settings(others) in linear]
        if paired and setting[0] != "linear":
            gains = [
                run.metrics["fidelity"] - linear[run.settings(others)].metrics["fidelity"]
                for run in paired
            ]
            r_squared = None
            with suppress(StatisticsError):  # one instance, or one density
                r_squared = correlation([run.metrics["density"] for run in paired], gains) ** 2
            rows.append([*setting, mean_with_interval(gains), len(gains), r_squared])
    headers = [*keys, "gain in fidelity", "pairs of runs", "R^2 on density"]
    return table("Table V. Against linear, instance by instance", headers, rows) if rows else ""


TABLES: dict[str, Callable[[Sequence[Run], Sequence[str]], str]] = {
    **{comparison.name: comparison for comparison in _COMPARISONS},
    "entanglement_gains": entanglement_gains,
}
