"""Adaptive tempering: each move in lanes against enumeration, and what the tuning chooses."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bornbench import progress
from bornbench.errors import InputError
from bornbench.metrics.scoring import score_draws
from bornbench.mrf import MRF
from bornbench.mrf.files import ModelFile
from bornbench.mrf.hard_families import EA2D, SK, DenseGlass, Ferromagnet
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.samplers import AdaptiveTempering, adaptive_tempering
from bornbench.samplers.replicas.engines import choose_engine
from bornbench.samplers.replicas.ladder import Replicas
from bornbench.samplers.replicas.lanes import LaneEngine
from oracles import all_states, brute_force

EDGES = np.array([(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5), (0, 4), (5, 6)])
GAUGE = np.array([1, -1, -1, 1, 1, -1, 1])
# 7 rungs do not divide 32 lanes, so ladders straddle words.
BETAS = np.array([1, 0.8, 0.6, 0.45, 0.3, 0.1, 0])


def glass(field=0.0):
    rng = np.random.default_rng(0)
    return MRF.from_pairwise(rng.normal(0, field, 7), EDGES, rng.normal(0, 0.9, 9), spins=True)


def unfrustrated():
    couplings = np.linspace(0.2, 0.9, 9) * GAUGE[EDGES].prod(axis=1)
    return MRF.from_pairwise(np.zeros(7), EDGES, couplings, spins=True)


@pytest.mark.parametrize(("n", "seed"), [(12, 3), (10, 68)])
def test_a_rare_mode_that_short_runs_never_enter_earns_a_ladder(n, seed):
    """Each has a mode of about 0.5%, and sweeps that look well mixed without it."""
    model, sampler = DenseGlass(n=n, seed=seed).build(), AdaptiveTempering()
    ladders = [sampler.tuned(model, np.random.default_rng(k)).replicas.betas for k in range(10)]
    assert sum(len(betas) > 1 for betas in ladders) >= 9
    draws = sampler.sample(model, np.random.default_rng(0))
    assert score_draws(model, draws.states).status == "verified"


def moves_of(draws):
    return {name.removeprefix("move_") for name in draws.metrics if name.startswith("move_")}


def assert_within_five_errors(by_chain, expected, floor=0.0):
    error = np.maximum(by_chain.std(axis=0, ddof=1) / np.sqrt(len(by_chain)), floor)
    assert (np.abs(by_chain.mean(axis=0) - expected) <= 5 * error + 1e-9).all()


@pytest.mark.parametrize(
    ("model", "settings", "moves"),
    [
        (glass(0.5), {}, ("sweeps",)),
        (glass(), {}, ("sweeps", "flip")),
        (glass(0.5), {"houdayer_interval": 1}, ("sweeps", "houdayer")),
        (glass(), {"houdayer_interval": 1}, ("sweeps", "flip", "houdayer")),
        (glass().given({4: 1, 6: 0}), {"houdayer_interval": 2}, ("sweeps", "houdayer")),
        (unfrustrated(), {"wolff_clusters": 3}, ("sweeps", "flip", "wolff")),
    ],
)
def test_every_move_keeps_every_rung_exact(model, settings, moves):
    rng, engine = np.random.default_rng(0), replace(LaneEngine.of(model), **settings)
    assert engine.moves == moves
    run = Replicas.scattered(engine, BETAS, 50, rng).advance(SweepCounts(100, 4000, 1), rng)

    exact = brute_force(model)[0]
    indices = run.states @ 2 ** np.arange(model.n)
    shares = np.array([np.bincount(row, minlength=len(exact)) for row in indices]) / 4000
    assert_within_five_errors(shares, exact, np.sqrt(exact / indices.size) + 1 / indices.size)

    assert np.allclose(run.log_weights[:, :4000, 0], model.log_weight(run.states), atol=1e-5)
    assert run.log_weights.shape[1] == 4000 * engine.copies
    weights = model.log_weight(all_states(model))[exact > 0]
    tempered = np.exp(np.outer(BETAS, weights))
    means = tempered @ weights / tempered.sum(axis=1)
    assert_within_five_errors(run.log_weights.mean(axis=1), means)


def test_the_chains_are_independent_under_houdayers_move():
    rng, model = np.random.default_rng(0), glass(0.5)
    engine = replace(LaneEngine.of(model), houdayer_interval=1)
    run = Replicas.scattered(engine, BETAS, 128, rng).advance(SweepCounts(100, 1000, 1), rng)
    weights = model.log_weight(run.states)
    weights -= weights.mean()
    for lag in (0, 1):
        products = weights[::2, lag:] * weights[1::2, : 1000 - lag]
        assert_within_five_errors(products.mean(axis=1), 0)


def test_swaps_that_never_fail_make_a_round_trip_a_step():
    rng, flat = np.random.default_rng(0), MRF.from_pairwise(np.zeros(3), [], [])
    replicas = Replicas.scattered(LaneEngine.of(flat), BETAS, 2, rng)
    replicas.advance(SweepCounts(50, 1, 1), rng)
    run = replicas.advance(SweepCounts(0, 100, 1), rng)
    assert run.round_trips == 2 * 100
    assert not run.rejection_rates.any()


def test_the_ladder_has_equal_rejection_rates_and_two_rungs_for_each_unit_of_barrier():
    rng = np.random.default_rng(0)
    replicas = AdaptiveTempering(min_beta=0).tuned(EA2D(n=144).build(), rng).replicas
    rates = replicas.advance(SweepCounts(0, 1000, 1), rng).rejection_rates
    assert replicas.betas[[0, -1]].tolist() == [1, 0]
    assert 2 * rates.sum() <= len(replicas.betas) <= 2 * rates.sum() + 10
    assert np.abs(rates - rates.mean()).max() < 0.1


@pytest.mark.parametrize(
    ("graph", "is_tempered", "moves"),
    [
        (SK(n=32, beta=0.3), False, {"sweeps", "flip"}),
        (SK(n=32, beta=4), True, {"sweeps", "flip"}),
        (EA2D(n=64), True, {"sweeps", "flip", "houdayer"}),
        (Ferromagnet(n=1024), False, {"sweeps", "flip", "wolff"}),
    ],
)
def test_the_model_decides_the_moves_and_whether_there_is_a_ladder(graph, is_tempered, moves):
    sampler = AdaptiveTempering(target_ess=None, draws=10, burn_in=0)
    draws = sampler.sample(graph.build(), np.random.default_rng(0))
    assert (draws.metrics["rungs"] > 1, moves_of(draws)) == (is_tempered, moves)


@pytest.mark.parametrize("frustrated", [False, True])
def test_wolffs_move_sees_through_a_change_of_signs_but_not_frustration(frustrated):
    rng, edges = np.random.default_rng(0), Ferromagnet(n=1024).build().edges
    couplings = 0.44 * rng.choice([-1, 1], 1024)[edges].prod(axis=1)
    couplings[0] *= -1 if frustrated else 1
    model = MRF.from_pairwise(np.zeros(1024), edges, couplings, spins=True)
    assert ("wolff" in choose_engine(model, np.inf, rng)[0].moves) != frustrated


def test_a_critical_magnet_in_a_weak_field_gets_swendsen_wang_steps():
    edges = Ferromagnet(n=1024).build().edges
    model = MRF.from_pairwise(np.full(1024, 1e-4), edges, np.full(len(edges), 0.44), spins=True)
    assert choose_engine(model, np.inf, np.random.default_rng(0))[0].moves == ("swendsen_wang",)


def test_weights_past_float32_leave_the_lanes():
    assert LaneEngine.of(glass(0.5).tempered(1e4)) is None


def test_a_hopeless_run_keeps_to_its_budget_and_fails():
    model, budget = SK(n=200, beta=30).build(), 5e6
    draws = AdaptiveTempering(max_updates=budget).sample(model, np.random.default_rng(0))
    assert (
        draws.updates + draws.metrics["pilot_updates"] + draws.metrics["tuning_updates"] <= budget
    )
    assert score_draws(model, draws.states, independent=False).status == "failed"


def test_a_ladder_outside_zero_to_one_is_refused():
    with pytest.raises(InputError, match="min_beta"):
        AdaptiveTempering(min_beta=1.5)


@pytest.mark.system
@pytest.mark.skipif("BORNBENCH_PUBLIC_DATA" not in os.environ, reason="needs the public models")
@pytest.mark.parametrize(
    ("path", "keys"),
    [
        ("uai/Grids_12.uai", {}),
        ("uai/Segmentation_11.uai", {}),
        ("ising/chimera128_001.txt", {"beta": 3, "vartype": "spin"}),
    ],
)
def test_public_models_are_verified_with_no_setting(path, keys):
    model = ModelFile(path=str(Path(os.environ["BORNBENCH_PUBLIC_DATA"], path)), **keys).build()
    draws = AdaptiveTempering().sample(model, np.random.default_rng(0))
    score = score_draws(model, draws.states, independent=False)
    assert score.status == "verified"
    assert score.metrics["ess_worst"] >= 200


@pytest.mark.parametrize("loops", [0, 40])
def test_a_large_sparse_model_with_strong_couplings_gets_exact_blocks(loops):
    rng, n = np.random.default_rng(0), 1100
    edges = [(rng.integers(max(0, k - 9), k), k) for k in range(1, n)]
    edges += [(k, k + 60) for k in range(0, 25 * loops, 25)]
    couplings = rng.choice([-3.0, 3.0], len(edges))
    model = MRF.from_pairwise(rng.normal(size=n), edges, couplings, spins=True)
    draws = AdaptiveTempering(draws=250, target_ess=60).sample(model, rng)
    assert (draws.metrics["rungs"], moves_of(draws)) == (1, {"blocks"})
    assert score_draws(model, draws.states).status == "verified"


def test_progress_rises_through_tuning_pilots_and_the_run(monkeypatch):
    monkeypatch.setattr(adaptive_tempering, "_PIECE_SHARE", 1e-5)
    model, seen = EA2D(n=64).build(), []
    with progress.listening(lambda step, total, values: seen.append(step)):
        draws = AdaptiveTempering().sample(model, np.random.default_rng(0))
    tuning, pilots = draws.metrics["tuning_updates"], draws.metrics["pilot_updates"]
    stages = np.cumsum([0, tuning, pilots, draws.updates])
    assert seen == sorted(seen)
    assert seen[-1] == stages[-1]
    assert (np.histogram(seen, stages)[0] > 3).all()
    assert score_draws(model, draws.states).status == "verified"
