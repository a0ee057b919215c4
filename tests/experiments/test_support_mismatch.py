import numpy as np
import pytest

from bornbench.data.bits import Bits
from bornbench.errors import InputError
from bornbench.experiments.support_mismatch import LearnerTraining, SupportMismatch
from bornbench.generators.qcli.targets import ExpectedQcli, raise_qcli
from bornbench.iqp import ExactEngine, GateSet
from bornbench.metrics.qcli import qcli
from bornbench.reports import FIGURES, TABLES, Run

SMALL = {"qubits": 8, "target_gates": 40, "train": LearnerTraining(steps=300, lr=0.01)}


def small_engine(rng):
    return ExactEngine(GateSet.random(8, 40, 4, rng), dtype=np.float64)


def test_the_qcli_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    engine, expected = small_engine(rng), ExpectedQcli(8, 500)
    angles, direction = rng.normal(0, 0.2, (2, 40))
    value, gradient = engine.loss_and_gradient(angles, expected.negated())
    up, down = (expected(engine.coefficients(angles + step * direction)) for step in (1e-6, -1e-6))
    assert -value == pytest.approx(up, rel=1e-4)
    assert -gradient @ direction == pytest.approx((up - down) / 2e-6, rel=1e-6)


@pytest.mark.parametrize("push", ["spsa", "gradient"])
def test_pushing_raises_the_qcli_of_real_shots_to_the_goal(push):
    rng = np.random.default_rng(1)
    engine = small_engine(rng)
    angles, path = raise_qcli(engine, push, 0.2, 3000, 10_000, rng)
    assert path[0] < 0.05 and path[-2] < 0.2 <= path[-1]
    rows = (np.arange(256)[:, None] >> np.arange(8)) & 1
    table = engine.probabilities(angles)
    measured = [qcli(Bits.of(rows[rng.choice(256, 10_000, p=table)])) for _ in range(20)]
    error = np.std(measured, ddof=1) / np.sqrt(20)
    expected = ExpectedQcli(8, 10_000)(engine.coefficients(angles))
    assert np.mean(measured) == pytest.approx(expected, abs=4 * error)


def test_learners_share_a_target_and_a_larger_one_has_a_lower_floor():
    results = [SupportMismatch(learner_gates=gates, **SMALL).run() for gates in (12, 50)]
    small, large = (result.metrics for result in results)
    assert small["qcli"] == large["qcli"]
    assert (small["n_params"], large["n_params"]) == (12, 36)
    assert large["mmd2_floor"] < small["mmd2_floor"]
    assert large["mmd2_noise"] < large["mmd2"] < large["mmd2_initial"]
    assert large["mmd2"] < large["mmd2_independent"]
    assert "Only 36 gates" in results[1].notes[0]


def test_the_control_fits_a_target_of_independent_bits():
    metrics = SupportMismatch(**SMALL | {"target_gates": 8, "target_weight": 1}).run().metrics
    assert metrics["mmd2_independent"] < metrics["mmd2_noise"]


def test_more_target_gates_than_exist_are_refused():
    with pytest.raises(InputError, match="target_gates must be from 1 to 15"):
        SupportMismatch(qubits=4)


def test_the_report_finds_a_trend_and_draws_a_panel_for_each_learner():
    keys = ["experiment.push", "experiment.learner_gates", "experiment.target_gates"]
    runs = [
        Run(
            "",
            {
                "experiment": "support_mismatch",
                **dict(zip(keys, ["spsa", gates, "9"], strict=True)),
            },
            {"qcli": x, "cci": x, "mmd2": 1 / x, "mmd2_floor": 2.2, "mmd2_noise": 0.01}
            | {"mmd2_independent": 3, "cci_null": 1},
        )
        for gates in ("50", "100")
        for x in (0.1, 0.2, 0.4, 0.5)
    ]
    (table,) = TABLES["support_mismatch"](runs)
    assert table.column("under the floor") == [1, 1]
    assert table.column("rho") == pytest.approx([-1, -1])
    assert len(FIGURES["mmd_against_qcli"](runs)[0].draw().axes) == 2
    assert len(FIGURES["cci_against_qcli"](runs)[0].draw().axes) == 1
