import numpy as np
import pytest

from bornbench import progress
from bornbench.errors import InputError
from bornbench.experiments.ess import Ess
from bornbench.metrics import effective_sample_size
from bornbench.mrf import MRF, random_mrf
from bornbench.samplers import BlockGibbs, Gibbs, ParallelTempering, SweepGibbs, TunedBlockGibbs
from bornbench.samplers.base import Draws
from bornbench.samplers.run_length import ReadyChain, draw_to_target


class Given:
    def __init__(self, model):
        self.model = model

    def build(self):
        return self.model


def ring(n, coupling):
    edges = [(i, (i + 1) % n) for i in range(n)]
    return MRF.from_pairwise(np.zeros(n), edges, np.full(n, coupling), spins=True)


@pytest.mark.parametrize(
    "kind", [Gibbs, BlockGibbs, SweepGibbs, TunedBlockGibbs, ParallelTempering]
)
def test_every_chain_reaches_a_target_that_its_own_length_misses(kind):
    graph = Given(ring(12, 1.0))
    short = Ess(graph, kind(draws=100)).run().metrics
    metrics = Ess(graph, kind(draws=100, target_ess=600)).run().metrics
    assert short["ess_worst"] < 600 <= metrics["ess_worst"] < 6000
    assert metrics["verified"]
    assert metrics["draws"] <= 600  # thinned, so that memory follows the target and not the length


def test_the_stated_ess_matches_the_spread_of_the_mean_over_seeds():
    model, runs = ring(8, 0.8), 150
    sampler, scores = Gibbs(draws=10, target_ess=60), []
    weights = np.array([bin(state).count("1") for state in range(256)])
    table = np.exp(model.log_weight((np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.uint8)))
    variance = table @ (weights - 4) ** 2 / table.sum()
    for seed in range(runs):
        series = sampler.sample(model, np.random.default_rng(seed)).states.sum(axis=2)
        scores.append((series.mean() - 4) ** 2 * effective_sample_size(series) / variance)
    assert np.mean(scores) == pytest.approx(1, abs=3 * np.sqrt(2 / runs))


@pytest.mark.parametrize("kind", [Gibbs, BlockGibbs, SweepGibbs, ParallelTempering])
@pytest.mark.parametrize("budget", [2e4, 1e6])
def test_a_chain_that_cannot_mix_stops_within_its_budget_and_says_so(kind, budget):
    sampler = kind(target_ess=1e4, max_updates=budget)
    result = Ess(Given(ring(40, 6.0)), sampler).run()
    assert budget / 2 < result.metrics["updates"] + result.metrics["pilot_updates"] <= budget
    assert "under the target of 10000" in result.notes[-1]


def test_one_lucky_pilot_does_not_set_the_length():
    model, rng = ring(6, 0.0), np.random.default_rng(0)

    def advance(counts, rng):
        """Each state lasts 64 steps, but for the third pilot, whose draws look independent."""
        stay = 1 if counts.thin == 4 else max(1, 64 // counts.thin)
        states = rng.integers(2, size=(4, counts.draws, 6), dtype=np.uint8).repeat(stay, axis=1)
        return Draws(states[:, : counts.draws], 24 * counts.draws * counts.thin)

    run = draw_to_target(Gibbs(draws=100), ReadyChain(advance, 1e9), 400, model, rng)(rng)
    assert 4 * run.metrics["draws"] * run.metrics["thin"] / 64 >= 400


def test_progress_is_reported_in_updates():
    seen = []
    with progress.listening(lambda step, total, values: seen.append((step, total))):
        draws = Gibbs(target_ess=500).sample(ring(12, 1.0), np.random.default_rng(0))
    steps = [step for step, _ in seen]
    assert len(steps) > 3
    assert steps == sorted(steps)
    assert seen[-1] == (draws.updates + draws.metrics["pilot_updates"],) * 2


def test_a_model_with_one_state_ends_at_once():
    model = random_mrf("chain", 3).given({0: 0, 1: 1, 2: 0})
    assert Gibbs(target_ess=200).sample(model, np.random.default_rng(0)).metrics["thin"] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"max_updates": 1e6}, "Set sampler.target_ess too"),
        ({"target_ess": 0}, "target_ess"),
        ({"target_ess": float("nan")}, "target_ess"),
        ({"target_ess": float("inf")}, "target_ess"),
        ({"target_ess": 1e12}, "Lower sampler.draws, chains or target_ess"),
    ],
)
def test_bad_targets_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Gibbs(**keys).sample(ring(12, 1.0), np.random.default_rng(0))
