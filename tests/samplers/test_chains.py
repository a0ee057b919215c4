"""What is particular to each Markov chain, beyond the contract that all samplers meet."""

import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.mrf import MRF, RandomGraph, random_mrf
from bornbench.mrf.cliques import maximal_cliques
from bornbench.samplers import block_plans
from bornbench.samplers.block_gibbs import BlockGibbs
from bornbench.samplers.gibbs import Gibbs
from bornbench.samplers.parallel_tempering import ParallelTempering
from bornbench.samplers.tuned_block_gibbs import TunedBlockGibbs
from oracles import all_states, brute_force, random_model

# The Hamming weight's exact tau at n = 10, seed 0: (random site, random maximal clique).
REFERENCE_TAU = {
    "chain": (16.63856, 10.92930),
    "erdos_renyi": (15.18330, 6.26916),
    "two_clique": (13.93564, 3.80486),
    "barbell": (15.12906, 8.57575),
}


def sample(sampler, model):
    return sampler.sample(model, np.random.default_rng(0))


def batch_tau(states):
    """(tau, its standard error), from the variance between the means of independent chains."""
    weight = states.sum(axis=2, dtype=np.int16)
    tau = weight.shape[1] * weight.mean(axis=1).var(ddof=1) / weight.var()
    return tau, tau * np.sqrt(2 / (len(weight) - 1))


def ferromagnet(n, coupling, field=0.0):
    edges = np.column_stack(np.triu_indices(n, 1))
    return MRF.from_pairwise(np.full(n, field), edges, np.full(len(edges), coupling), spins=True)


@pytest.mark.parametrize("family", REFERENCE_TAU)
@pytest.mark.parametrize(("column", "kind"), [(0, Gibbs), (1, BlockGibbs)])
def test_tau_matches_the_reference(family, column, kind):
    states = sample(kind(chains=3000, draws=1000, burn_in=200), random_mrf(family, 10)).states
    tau, error = batch_tau(states)
    assert abs(tau - REFERENCE_TAU[family][column]) < 4 * error


def test_a_gibbs_step_changes_one_variable_at_most():
    draws = sample(Gibbs(chains=2, draws=500, burn_in=10), random_model(0, [3] * 5))
    assert (np.diff(draws.states) != 0).any()
    assert (draws.states[:, 1:] != draws.states[:, :-1]).sum(axis=2).max() == 1
    assert draws.updates == 2 * 510


@pytest.mark.parametrize("seed", range(10))
def test_block_gibbs_takes_the_maximal_cliques_of_the_free_variables(seed):
    model = random_model(seed, [2] * 12, n_factors=12).given({3: 1})
    expected = [clique for clique in maximal_cliques(12, model.edges) if clique != (3,)]
    assert sorted(map(tuple, BlockGibbs().random_scan_blocks(model))) == expected


def test_a_large_clique_is_drawn_from_kept_tables():
    states = sample(BlockGibbs(chains=2, draws=200), random_mrf("two_clique", 34)).states
    assert 0 < states.mean() < 0.2


@pytest.mark.parametrize("n", [46, 200])
def test_a_huge_clique_is_refused_with_the_fix(n):
    with pytest.raises(InputError, match=f"clique of {n // 2} variables.*tuned_block_gibbs"):
        sample(BlockGibbs(), random_mrf("two_clique", n))


@pytest.mark.parametrize("kind", [BlockGibbs, TunedBlockGibbs])
def test_keeping_tables_does_not_change_the_draws(kind, monkeypatch):
    model = random_model(0, [2, 3] * 5, n_factors=10, zeros=0.2)
    kept = sample(kind(draws=300), model).states
    monkeypatch.setattr(block_plans, "MAX_KEPT_ENTRIES", 64)
    assert np.array_equal(sample(kind(draws=300), model).states, kept)


@pytest.mark.parametrize("seed", range(10))
def test_each_tuned_partition_covers_every_free_variable_once(seed):
    model = random_model(seed, [2, 3, 1] * 10, n_factors=30).given({0: 1})
    for partition in TunedBlockGibbs().blocks(model):
        assert sorted(v for block in partition for v in block) == model.free_variables.tolist()
        assert max(map(len, partition)) <= 10


def test_tuned_blocks_follow_the_strong_couplings():
    ladder = [(0, 2), (2, 4), (1, 3), (3, 5), (0, 1), (2, 3), (4, 5)]
    model = MRF.from_pairwise(np.zeros(6), ladder, [3, -3, 3, 3, 0.1, 0.1, 0.1], spins=True)
    assert sorted(TunedBlockGibbs().blocks(model)[0]) == [[0, 2, 4], [1, 3, 5]]


def test_a_hub_does_not_hold_a_tuned_block_back():
    star = MRF.from_pairwise(np.zeros(200), [(0, leaf) for leaf in range(1, 200)], np.ones(199))
    assert len(TunedBlockGibbs(max_table=4).blocks(star)[0][0]) == 100


def test_tuned_blocks_cross_zeros_that_trap_single_sites():
    same = np.where(np.eye(2), 0, -np.inf)
    model = MRF.from_factors([2] * 8, [((v, v + 4), same) for v in range(4)])
    assert not np.ptp(sample(Gibbs(), model).states, axis=1).any()
    means = sample(TunedBlockGibbs(), model).states.mean(axis=1)
    assert np.abs(means - 0.5).max() < 5 * 0.5 / np.sqrt(3000)


@pytest.mark.parametrize("seed", range(5))
def test_one_block_of_everything_gives_exact_draws_at_once(seed):
    model = random_model(seed, [2, 3] * 4, n_factors=10, zeros=0.2)
    sampler = TunedBlockGibbs(chains=4000, draws=1, burn_in=0, max_block=8, max_table=2000)
    ones, exact = sample(sampler, model).states == 1, brute_force(model)[0]
    expected = exact @ (all_states(model) == 1)
    error = np.sqrt(expected * (1 - expected) / 4000)
    assert (np.abs(ones.mean(axis=(0, 1)) - expected) <= 5 * error).all()


@pytest.mark.parametrize("family", REFERENCE_TAU)
def test_tuned_blocks_beat_the_published_ratio(family):
    sampler = TunedBlockGibbs(chains=500, draws=200, burn_in=10)
    tau, error = batch_tau(sample(sampler, random_mrf(family, 10)).states)
    assert tau + 4 * error < 1.82


def test_the_default_ladder_is_the_published_one():
    assert np.allclose(ParallelTempering().betas, np.geomspace(1, 0.1, 8))


@pytest.mark.parametrize("replicas", [3, 40])
@pytest.mark.parametrize("model", [ferromagnet(4, 0.8, 0.1), random_model(1, [3, 2, 3], zeros=0.3)])
def test_swap_rates_match_enumeration(model, replicas):
    sampler = ParallelTempering(chains=11, draws=1000, replicas=replicas, swap_interval=5)
    metrics = sample(sampler, model).metrics
    exact = brute_force(model)[0]
    logs = np.log(exact[exact > 0])
    rates = []
    for cold, hot in zip(sampler.betas, sampler.betas[1:], strict=False):
        joint = np.exp(np.add.outer(cold * logs, hot * logs))
        chances = np.minimum(1, np.exp((cold - hot) * (logs - logs[:, None])))
        rates.append((joint * chances).sum() / joint.sum())
    measured = [metrics[f"swap_rate_{pair}"] for pair in range(replicas - 1)]
    assert np.abs(np.subtract(measured, rates)).max() < 5 * 0.5 / np.sqrt(11 * 200)
    assert metrics["swap_rate_min"] == min(measured)
    assert metrics["swap_rate_mean"] == pytest.approx(np.mean(measured))


@pytest.mark.parametrize("extra", [[], [((0, 1, 2), np.zeros(8))]], ids=["pairwise", "general"])
def test_tempering_weighs_modes_that_trap_gibbs(extra):
    model = MRF.from_factors([2] * 10, [*ferromagnet(10, 0.6, 0.05).factors(), *extra])
    expected = brute_force(model)[0] @ all_states(model).mean(axis=1)
    assert sample(Gibbs(), model).states.mean(axis=(1, 2))[0] < 0.01
    means = sample(ParallelTempering(chains=30), model).states.mean(axis=(1, 2))
    assert means.std() < 0.1
    assert abs(means.mean() - expected) < 5 * means.std(ddof=1) / np.sqrt(30)


@pytest.mark.parametrize("min_beta", [1e-3, 1e-9])
def test_evidence_holds_on_the_hottest_rung(min_beta):
    model = RandomGraph("grid", 9, beta=0.1).build().given({4: 1, 0: 0})
    draws = sample(ParallelTempering(min_beta=min_beta, swap_interval=1), model)
    assert (draws.states[..., [4, 0]] == [1, 0]).all()
    assert draws.metrics["swap_rate_min"] > 0.5


def test_there_is_no_swap_rate_without_a_swap():
    assert not sample(ParallelTempering(draws=3), random_mrf("chain", 4)).metrics


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        (ParallelTempering, "replicas", 1),
        (ParallelTempering, "replicas", 10**6),
        (ParallelTempering, "min_beta", 0),
        (ParallelTempering, "min_beta", 2),
        (ParallelTempering, "min_beta", float("nan")),
        (ParallelTempering, "swap_interval", 0),
        (TunedBlockGibbs, "max_block", 0),
        (TunedBlockGibbs, "max_table", 10**9),
        (TunedBlockGibbs, "partitions", 0),
    ],
)
def test_bad_settings_are_named(kind, key, value):
    with pytest.raises(InputError, match=key):
        kind(**{key: value})
