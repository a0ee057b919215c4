"""The checks that need no Z, on models too wide to solve and against enumeration."""

from functools import cache

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

import impostors
from bornbench.metrics import faults, partition_bounds, score_draws, scoring
from bornbench.metrics.conditionals import Conditionals
from bornbench.metrics.convergence import truth_faults
from bornbench.metrics.drift import drift_faults
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.identities import identity_faults
from bornbench.metrics.indicators import disagreements
from bornbench.metrics.truth import Truth
from bornbench.mrf import MRF, hard_mrf, log_partition, solve
from bornbench.samplers import AdaptiveTempering, Gibbs, MpsSampler, ParallelTempering, SweepGibbs
from oracles import random_model

TOO_FAINT = {"1% too cold", "0.1% of values flipped"}


def rng(seed=0):
    return np.random.default_rng(seed)


@cache
def wide(name):
    model = impostors.cubic_glass() if name == "glass" else impostors.potts(12)
    return model, impostors.sound(model, rng())


def moved_log_weights(model, states):
    """[draw, variable, state], by weighing whole states."""
    weights = np.full((len(states), model.n, model.cardinalities.max()), -np.inf)
    for variable, size in enumerate(model.cardinalities):
        for state in range(size):
            moved = states.copy()
            moved[:, variable] = state
            weights[:, variable, state] = model.log_weight(moved)
    return weights


@pytest.mark.parametrize("seed", range(4))
def test_conditionals_match_whole_weights(seed):
    model = random_model(seed, [2, 3, 4, 1, 2, 3], n_factors=9, zeros=0.2).given({0: 0})
    states = solve(model).sample(300, rng(seed))
    weights = moved_log_weights(model, states)
    expected = np.exp(weights - logsumexp(weights, axis=2, keepdims=True))
    found = Conditionals(model, states)
    chances = found.untempered.probabilities.T
    assert chances == pytest.approx(expected[:, found.variable, found.state], abs=1e-6)


@pytest.mark.parametrize("beta", [-0.5, 0, 0.5, 1, 2])
def test_the_pseudo_likelihood_is_maximised_at_any_cardinality(beta):
    model = random_model(2, [3, 2, 4, 3, 5], n_factors=9)
    states = solve(model.tempered(beta)).sample(2000, rng())
    weights, own = moved_log_weights(model, states), model.log_weight(states)
    real = np.isfinite(weights)

    def loss(power):
        totals = logsumexp(power * np.where(real, weights, 0), axis=2, b=real)
        return (totals - power * own[:, None]).sum()

    found = score_draws(model, states[None], independent=True).metrics
    assert found["beta_pseudo"] == pytest.approx(minimize_scalar(loss).x, abs=1e-4)
    assert abs(found["beta_pseudo"] - beta) < 4 * found["beta_pseudo_se"]


@pytest.mark.parametrize(("size", "draws"), [(2, 200), (5, 131), (300, 64), (2, 1)])
def test_pairs_are_counted_at_any_cardinality(size, draws):
    states = rng().integers(size, size=(3, draws, 7)).astype(np.min_scalar_type(size - 1))
    pairs = np.array([[0, 1], [2, 6], [1, 6]])
    expected = (states[..., pairs[:, 0]] != states[..., pairs[:, 1]]).mean(axis=(0, 1))
    assert disagreements(states, pairs).frequency == pytest.approx(expected)


@pytest.mark.parametrize("name", ["glass", "potts"])
@pytest.mark.parametrize("keys", [{}, {"independent": True}, {"ordered": False}], ids=str)
def test_sound_draws_of_a_wide_model_are_unverified(name, keys):
    score = score_draws(*wide(name), **keys)
    assert score.truth is None and score.status == "unverified"
    assert score.notes[0].startswith("Unverified")


@pytest.mark.parametrize("name", ["glass", "potts"])
@pytest.mark.parametrize("impostor", sorted(impostors.IMPOSTORS.keys() - TOO_FAINT))
def test_wrong_samplers_of_a_wide_model_fail(name, impostor):
    model, sound = wide(name)
    states = impostors.IMPOSTORS[impostor](model, sound, rng(1))
    for independent in True, False:
        assert score_draws(model, states, independent=independent).status == "failed"


def test_a_truncated_mps_fails_where_tempering_passes():
    model = impostors.sk(beta=1.5)
    biased = score_draws(model, MpsSampler(chi=8).sample(model, rng()).states, independent=True)
    sound = score_draws(model, ParallelTempering().sample(model, rng()).states)
    assert (biased.status, sound.status) == ("failed", "unverified")


@pytest.mark.parametrize("chain", [False, True])
def test_false_alarms_are_no_commoner_than_stated(chain, monkeypatch):
    """At a level high enough to count them. Three rules apply."""
    level, runs, alarms = 0.02, 150, 0
    monkeypatch.setattr(faults, "FALSE_ALARM", level)
    for seed in range(runs):
        model = random_model(seed, [2, 3, 2, 4, 2, 2], n_factors=8).tempered(0.3 + seed % 3 / 2)
        states = solve(model).sample(2000, rng(seed))[None]
        if chain:
            states = Gibbs(draws=1000, thin=3).sample(model, rng(seed)).states
        evidence = scoring.Evidence(model, states, rng(seed))
        alarms += any(identity_faults(evidence, independent=not chain))
    assert alarms <= 3 * level * runs


def test_flipping_every_spin_hides_no_slow_mode():
    edges = impostors.lattice_edges(6, 3)
    model = MRF.from_pairwise(np.zeros(216), edges, rng().normal(0, 1, len(edges)), spins=True)
    states = SweepGibbs().sample(model, rng()).states
    score = score_draws(model, states ^ rng().integers(2, size=(4, 3000, 1), dtype=np.uint8))
    assert score.metrics["ess_hamming"] > 10_000
    assert score.metrics["ess_worst"] < 30


def test_the_worst_ess_follows_an_edge_behind_white_variables():
    model = MRF.from_pairwise(np.zeros(6), [(0, 1)], [0.0])
    states = rng().integers(2, size=(4, 3000, 6))
    states[..., 1] = states[..., 0] ^ np.repeat(states[:, :300, 1], 10, axis=1)
    assert score_draws(model, states).metrics["ess_worst"] == pytest.approx(1200, rel=0.25)


def test_wrong_weights_between_modes_of_equal_marginals_and_energy():
    """Two rigid blocks, always drawn aligned. Only the truth can show it."""
    edges = [(k, k + 1) for k in range(29) if k != 14]
    model = MRF.from_pairwise(np.zeros(30), edges, np.full(28, 8.0), spins=True)
    states = solve(model).sample(4000, rng())
    assert score_draws(model, states[None], independent=True).status == "verified"
    states[:, 15:] = states[:, :15]
    assert "differ with frequency 0," in score_draws(model, states[None], ordered=False).notes[0]


@pytest.mark.parametrize("seed", range(6))
def test_the_bounds_hold_ln_z(seed):
    model = random_model(seed, [2, 3, 4, 2, 3] * 2, n_factors=20, zeros=0.1 * (seed % 2))
    draws, log_z = solve(model).sample(200, rng(seed)), log_partition(model)
    assert partition_bounds.seen_log_mass(model.log_weight(draws)) <= log_z + 1e-9
    assert partition_bounds.forward_bound(model, rng(seed)) < log_z
    assert log_z < partition_bounds.reverse_bound(model, draws, rng(seed)) < log_z + 4


def test_chains_that_all_sit_in_a_minor_mode_fail():
    n, edges = 60, np.column_stack(np.triu_indices(60, 1))
    model = MRF.from_pairwise(np.full(n, 0.15), edges, np.full(len(edges), 2.2 / n), spins=True)
    states, noise = np.zeros((4, 1000, n), np.uint8), rng()
    spins = -np.ones((4, n))
    for draw in range(states.shape[1]):
        for variable in range(n):
            field = 0.15 + 2.2 / n * (spins.sum(axis=1) - spins[:, variable])
            spins[:, variable] = np.sign(2 * field - noise.logistic(size=4))
        states[:, draw] = spins > 0
    assert score_draws(model, states).notes[0].startswith("Not converged. The draws miss a mode")


@pytest.mark.parametrize("size", [2, 3])
def test_a_cluster_moves_as_one(size):
    model = random_model(1, [size] * 5, n_factors=9)
    states, leaders = solve(model).sample(50, rng()), np.array([0, 1, 0, 1, 4])
    found = Conditionals(model, states, leaders)
    moved = [
        (states + (leaders == leader) * (state - states[:, [leader]].astype(int))) % size
        for leader, state in zip(found.variable, found.state, strict=True)
    ]
    weights = model.log_weight(moved).reshape(3, size, -1)
    expected = np.exp(weights - logsumexp(weights, axis=1, keepdims=True)).reshape(3 * size, -1)
    assert found.untempered.probabilities == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("tie", [[[6, -6], [-6, 6]], [[0, -np.inf], [-np.inf, 0]]], ids=str)
@pytest.mark.parametrize("independent", [True, False])
def test_an_embedding_in_rigid_chains_hides_nothing(tie, independent):
    logical = impostors.sk()
    ties = [([spin, spin + 64], np.array(tie, float)) for spin in range(64)]
    model = MRF.from_factors([2] * 128, [*logical.factors(), *ties])
    for beta, status in (1, "unverified"), (0.9, "failed"), (0, "failed"):
        states = np.tile(impostors.sound(logical.tempered(beta), rng()), 2)
        assert score_draws(model, states, independent=independent).status == status


def test_a_few_optima_of_a_penalty_model_are_no_sample_of_them_all():
    cells = np.arange(64).reshape(8, 8)
    edges = [line[[i, j]] for line in (*cells, *cells.T) for i in range(8) for j in range(i)]
    model = MRF.from_pairwise(np.full(64, 20.0), edges, np.full(len(edges), -20.0))
    orders = rng().permuted(np.tile(np.arange(8), (12000, 1)), axis=1)
    optima = np.eye(8, dtype=np.uint8)[orders].reshape(-1, 64)
    for distinct, status in (None, "unverified"), (20, "failed"), (1, "failed"):
        states = (rng().choice(optima[:distinct], 12000) if distinct else optima).reshape(4, -1, 64)
        for independent in True, False:
            assert score_draws(model, states, independent=independent).status == status


def test_an_exact_move_that_whitens_the_variables_fails_no_chain():
    for seed in range(5):
        model = impostors.sk(10, 1.0, seed)
        states = Gibbs().sample(model, rng(seed)).states
        flips = rng(seed).integers(2, size=(4, 3000, 1), dtype=np.uint8)
        assert score_draws(model, states ^ flips).status == "verified"


def test_a_chain_need_not_leave_a_near_point_mass():
    model = MRF.from_pairwise(np.full(4, 5.0), [[0, 1]], [0.1], spins=True)
    for seed in range(10):
        assert score_draws(model, Gibbs().sample(model, rng(seed)).states).status == "verified"


def test_many_short_chains_are_worth_no_more_than_their_draws():
    model = impostors.sk(6)
    states = solve(model).sample(12000, rng()).reshape(1200, 10, 6)
    assert score_draws(model, states, independent=True).metrics["ess_worst"] <= 12000


@pytest.mark.parametrize(("chains", "stay"), [(1, 1), (4, 1), (1, 3), (4, 3)])
def test_clusters_are_not_tested_on_the_draws_that_picked_them(chains, stay):
    """A long chain whose edges are all on the verge of rigid, so that chance picks them."""
    n, count, broken = 2**14, 192, 0.1
    edges = np.column_stack([np.arange(n - 1), np.arange(1, n)])
    model = MRF.from_pairwise(np.zeros(n), edges, np.full(n - 1, np.log(9) / 2), spins=True)
    changes = rng().random((count, n)) < np.append(0.5, np.full(n - 1, broken))
    rows = np.logical_xor.accumulate(changes, axis=1).view(np.uint8).repeat(stay, axis=0)
    evidence = Evidence(model, rows.reshape(chains, -1, n), rng())
    assert not list(identity_faults(evidence, independent=stay == 1))


def test_an_annealer_that_cools_too_fast_is_seen_to_drift():
    model = hard_mrf("ea3d", 125, beta=1.2)
    for sweeps, status in (100, "failed"), (None, "unverified"):
        if sweeps:
            states = SweepGibbs(chains=1000, draws=1, burn_in=sweeps).sample(model, rng()).states
        else:
            sampler = AdaptiveTempering(target_ess=None, draws=250, thin=60)
            states = sampler.sample(model, rng()).states
        score = score_draws(model, states.reshape(1, -1, 125), independent=True)
        assert score.status == status
        assert ("out of equilibrium" in score.notes[0]) == (status == "failed")


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_right_draws_of_a_large_model_do_not_fail(count):
    n, edges = 20_000, np.column_stack([np.arange(19_999), np.arange(1, 20_000)])
    model = MRF.from_pairwise(np.full(n, 0.1), edges, np.ones(n - 1), spins=True)
    solution = solve(model)
    truth = Truth(solution.marginals, solution.mean_log_weight, None, None)
    for seed in range(6):
        evidence = Evidence(model, solution.sample(count, rng(seed))[None], rng())
        assert not list(truth_faults(evidence, truth, None, independent=True))
        assert seed or not list(drift_faults(evidence))
