import numpy as np
import pytest
from scipy import stats

from bornbench.metrics import score_draws
from bornbench.mrf import MRF, hard_mrf, random_mrf, solve
from bornbench.mrf.enumeration import probabilities, state_indices
from bornbench.samplers import tuned_block_gibbs
from bornbench.samplers.tuned_block_gibbs import TunedBlockGibbs


@pytest.mark.parametrize("evidence", [{}, {2: 1, 5: 0}])
@pytest.mark.parametrize("max_block", [1, 4, 9])
def test_tree_blocks_match_enumeration(max_block, evidence):
    rng, edges = np.random.default_rng(max_block), random_mrf("grid", 9).edges
    fields, couplings = rng.normal(0, 0.4, 9), rng.normal(0, 0.7, len(edges))
    model = MRF.from_pairwise(fields, edges, couplings).given(evidence)
    sampler = TunedBlockGibbs(draws=10_000, thin=8, max_table=4, max_block=max_block)
    exact = probabilities(model)
    indices = state_indices(model, sampler.sample(model, rng).states).ravel()
    counts = np.bincount(indices, minlength=len(exact))
    assert not counts[exact == 0].any()
    assert stats.chisquare(counts[exact > 0], exact[exact > 0] * len(indices)).pvalue > 1e-4


def test_a_tree_flips_as_one_under_extreme_couplings():
    model = MRF.from_pairwise([0.5, 0, 0], [(0, 1), (1, 2)], [1e6, 1e6], spins=True)
    states = (
        TunedBlockGibbs(max_table=4, max_block=3).sample(model, np.random.default_rng(0)).states
    )
    assert (states == states[..., :1]).all()
    assert stats.binomtest(int(states[..., 0].sum()), 12_000, 1 / (1 + np.exp(-1))).pvalue > 1e-4


def test_a_large_pairwise_model_gets_trees_by_default(monkeypatch):
    monkeypatch.delattr(tuned_block_gibbs, "block_scan")
    model = random_mrf("chain", 5000)
    draws = TunedBlockGibbs(draws=100, burn_in=20).sample(model, np.random.default_rng(0))
    exact = solve(model).marginals[:, 1]
    errors = (draws.states.mean(axis=(0, 1)) - exact) / np.sqrt(exact * (1 - exact) / 400)
    assert np.mean(errors**2) == pytest.approx(1, abs=0.15)
    assert draws.updates == 4 * 120 * 5000


def test_a_dense_pairwise_model_gets_trees_by_default(monkeypatch):
    monkeypatch.delattr(tuned_block_gibbs, "block_scan")
    model = hard_mrf("sk", 64, beta=0.5)
    draws = TunedBlockGibbs(draws=500, burn_in=50).sample(model, np.random.default_rng(0))
    assert score_draws(model, draws.states).metrics["converged"]
