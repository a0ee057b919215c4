"""ln Z by both annealing samplers: right, with a true error, or else failed."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.random import default_rng

from bornbench.errors import InputError
from bornbench.experiments import LogZ
from bornbench.metrics.log_z import LogZEstimate, missed_planted
from bornbench.mrf import EA2D, MRF, SK, hard_mrf, log_partition
from bornbench.samplers import AdaptiveTempering, Gibbs, PopulationAnnealing
from oracles import all_states, random_model

BOTH = pytest.mark.parametrize(
    "sampler", [PopulationAnnealing(draws=128), AdaptiveTempering()], ids=["annealing", "tempering"]
)
GLASS = hard_mrf("sk", 8)
MODELS = {
    "pairwise": GLASS,
    "evidence": GLASS.given({2: 1, 4: 0}),
    "constant": MRF.from_factors([2] * 8, [*GLASS.factors(), ((), 123.0)]),
    "steep": GLASS.tempered(3000),
    "general": random_model(3, [3, 2, 1, 4, 2]).given({1: 1}),
    "potts": hard_mrf("potts", 9),
    "potts_evidence": hard_mrf("potts", 9).given({4: 2}),
    "potts_glass": MRF.from_factors(
        [5] * 4, [((v, (v + 1) % 4), (v - 1.5) * np.eye(5) + 1) for v in range(4)]
    ),
    "no_factors": MRF.from_factors([2, 3], []),
    "all_observed": GLASS.given(dict.fromkeys(range(8), 1)),
}


def enumerated(model):
    return np.logaddexp.reduce(model.log_weight(all_states(model)))


@BOTH
@pytest.mark.parametrize("label", MODELS)
def test_the_estimate_is_right(sampler, label):
    found = sampler.estimate_log_z(MODELS[label], default_rng(0), 0.05)
    assert found.se < 0.1
    assert abs(found.log_z - enumerated(MODELS[label])) <= 4 * found.se + 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_zeros_are_counted_rightly_or_refused(seed):
    model = random_model(seed, [2, 3, 2, 3, 2], zeros=0.5)
    found = PopulationAnnealing(draws=128).estimate_log_z(model, default_rng(0))
    assert abs(found.log_z - enumerated(model)) < 4 * found.se < 0.4
    with pytest.raises(InputError, match="population_annealing"):
        AdaptiveTempering().estimate_log_z(model, default_rng(0))


def test_zeros_that_cut_the_states_apart_or_oppose_the_weights_are_right():
    same = np.where(np.eye(2), 0, -np.inf)
    factors = [((v, v + 1), same) for v in range(5)] + [((0,), [0, 30.0]), ((1,), [31.0, 0])]
    found = PopulationAnnealing().estimate_log_z(MRF.from_factors([2] * 6, factors), default_rng(0))
    assert abs(found.log_z - np.logaddexp(30, 31)) < 4 * found.se < 0.4


@pytest.mark.system
@BOTH
def test_about_95_intervals_in_100_hold_the_truth(sampler):
    scores = []
    for seed in range(100):
        model = hard_mrf("ea2d", 16, seed)
        found = sampler.estimate_log_z(model, default_rng([1, seed]))
        scores.append((found.log_z - log_partition(model)) / found.se)
    assert np.sum(np.abs(scores) < 1.96) >= 89  # under three standard errors from 95
    assert 0.75 < np.std(scores) < 1.25
    assert abs(np.mean(scores)) < 0.35


@BOTH
def test_a_target_lengthens_the_run(sampler):
    plain, aimed = (LogZ(EA2D(n=16), sampler, 0, target).run().metrics for target in (None, 0.01))
    assert aimed["log_z_se"] < 0.01 < plain["log_z_se"]
    assert aimed["log_z_exact"] == pytest.approx(enumerated(EA2D(n=16).build()))
    assert abs(aimed["log_z_error_in_se"]) < 4


@BOTH
def test_the_budget_holds_and_a_missed_target_is_noted(sampler):
    result = LogZ(EA2D(n=16), replace(sampler, max_updates=2e7), target_se=1e-4).run()
    assert 1e7 < result.metrics["updates"] <= 2e7
    assert "over the target" in result.notes[0]


@pytest.mark.parametrize(
    ("sampler", "reason"),
    [
        (PopulationAnnealing(sweeps=4, draws=64), "ancestors"),
        (AdaptiveTempering(max_updates=3e6), "round trips"),
    ],
)
def test_a_run_that_is_too_short_fails_and_states_no_error(sampler, reason):
    result = LogZ(SK(n=100, beta=3), sampler, target_se=None).run()
    assert result.metrics["converged"] == 0
    assert "log_z_se" not in result.metrics
    assert reason in result.notes[0]


def test_a_miss_of_the_exact_value_fails():
    @dataclass
    class Off:
        def estimate_log_z(self, model, rng, target_se=None):
            return LogZEstimate(log_partition(model) - 0.1, 0.01, 1)

    result = LogZ(EA2D(n=16), Off()).run()
    assert result.metrics["converged"] == 0
    assert "misses the exact" in result.notes[0]


def test_planted_states_that_weigh_much_must_be_seen():
    model = hard_mrf("wishart", 12)
    planted = np.logaddexp.reduce(model.log_weight(model.planted))
    assert any(missed_planted(model, planted + 1, 0.02, seen=0))
    assert not any(missed_planted(model, planted + 1, 0.02, seen=0.35))
    assert not any(missed_planted(model, planted + 10, 0.02, seen=0))


def test_what_cannot_work_is_refused_when_planned():
    with pytest.raises(InputError, match="population_annealing"):
        LogZ(EA2D(n=16), Gibbs())
    with pytest.raises(InputError, match="chains"):
        LogZ(EA2D(n=16), PopulationAnnealing(chains=1))
    with pytest.raises(InputError, match="target_se"):
        LogZ(EA2D(n=16), PopulationAnnealing(), target_se=0)


def test_the_command_anneals_by_default(project):
    project.run("experiment=log_z", "graph=ea2d", "n=16")
    (run,) = project.runs()
    assert run.data.params["sampler"] == "population_annealing"
    assert abs(run.data.metrics["log_z_error_in_se"]) < 4
