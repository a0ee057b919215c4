import numpy as np
import pytest

from bornbench.metrics.scoring import score_draws
from bornbench.metrics.transition import exact_mixing
from bornbench.mrf import MRF, random_mrf
from bornbench.mrf.enumeration import FreeStates, log_weights
from bornbench.samplers.inverse_cdf import InverseCdf
from bornbench.samplers.junction_tree import JunctionTree
from oracles import all_states, brute_force, random_model

MOSTLY_OBSERVED = random_mrf("chain", 40).given(dict.fromkeys(range(35), 0))


@pytest.mark.parametrize("observed", range(6))
def test_restriction_keeps_the_weight_of_every_state(observed):
    rng = np.random.default_rng(observed)
    whole = random_model(observed, [2, 3, 1, 4, 2], 8, max_order=3, zeros=0.2)
    likeliest = all_states(whole)[brute_force(whole)[0].argmax()]
    model = whole.given({int(v): int(likeliest[v]) for v in rng.permutation(5)[:observed]})
    free = FreeStates(model)
    table = log_weights(free.restricted)
    states = free.at(np.arange(len(table)))
    assert table == pytest.approx(whole.log_weight(states))
    assert np.logaddexp.reduce(table) == pytest.approx(brute_force(model)[1])
    assert free.indices(states).tolist() == list(range(len(table)))
    assert (free.indices(np.array(all_states(model))) >= 0).sum() == len(table)


@pytest.mark.parametrize("sampler", [InverseCdf(), JunctionTree()])
def test_observed_variables_do_not_count_against_exact_samplers(sampler):
    draws = sampler.sample(MOSTLY_OBSERVED, np.random.default_rng(0))
    assert draws.updates == 12_000 * 5
    assert not draws.states[..., :35].any()
    metrics = score_draws(MOSTLY_OBSERVED, draws.states, independent=True).metrics
    assert metrics["tv"] < 3 * metrics["tv_floor"]


def test_draws_that_contradict_the_evidence_count_as_misses():
    states = InverseCdf().sample(MOSTLY_OBSERVED, np.random.default_rng(0)).states
    states[:2, :, 0] = 1
    assert score_draws(MOSTLY_OBSERVED, states, independent=True).metrics["tv"] > 0.499


def test_exact_mixing_counts_free_variables():
    model = MRF.from_pairwise(np.ones(40), [], []).given(dict.fromkeys(range(35), 1))
    found = exact_mixing(model, [[variable] for variable in range(35, 40)])
    assert (found.tau, found.spectral_gap) == pytest.approx((2 * 5 - 1, 1 / 5))
