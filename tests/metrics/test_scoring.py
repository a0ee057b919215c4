import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.formats.saved_draws import draws_to_arrays
from bornbench.metrics import load_draws, score_draws, scoring
from bornbench.mrf import MRF
from oracles import all_states, brute_force, random_model

SHAPE = (4, 3000)


def exact_draws(model, seed=0, shape=SHAPE):
    table, _ = brute_force(model)
    return all_states(model)[np.random.default_rng(seed).choice(len(table), shape, p=table)]


def coins(chances):
    chances = np.asarray(chances)
    model = MRF.from_pairwise(np.log(chances / (1 - chances)), [], [])
    return model, np.random.default_rng(0).random((*SHAPE, len(chances))) < chances


def assert_refused(score, reason, most_ess):
    assert (score.metrics["converged"], score.metrics["verified"]) == (0, 0)
    assert not score.rates(ess_per_s=1)
    assert reason in " ".join(score.notes)
    assert score.metrics["ess_worst"] <= score.metrics["ess"] <= most_ess
    assert np.isfinite(list(score.metrics.values())).all()


@pytest.fixture
def no_truth(monkeypatch):
    monkeypatch.setattr(scoring, "find_truth", lambda model, rng: None)


@pytest.mark.parametrize("independent", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_exact_draws_converge_and_sit_at_the_floor(seed, independent):
    model = random_model(seed, [2, 3, 1, 4, 2, 3], zeros=0.3).given({1: 0})
    states = exact_draws(model, seed)
    score = score_draws(model, states, independent=independent)
    metrics = score.metrics
    assert (metrics["converged"], metrics["verified"], score.status) == (1, 1, "verified")
    assert not score.notes
    assert abs(metrics["ess"] - 12000) < 4 * metrics["ess_se"]
    seen = (states.reshape(-1, 1, 6) == all_states(model)).all(axis=2).mean(axis=0)
    assert metrics["tv"] == pytest.approx(np.abs(seen - brute_force(model)[0]).sum() / 2)
    for name in "tv", "kl", "marginal_max_error":
        assert 0.25 < metrics[name] / metrics[f"{name}_floor"] < 3


def test_many_rare_variables_are_not_frozen(no_truth):
    model, states = coins(np.geomspace(1e-7, 0.5, 1000))
    assert score_draws(model, states).metrics["converged"] == 1


def test_modes_of_equal_hamming_weight(no_truth):
    model, states = coins([0.5] * 8)
    states[..., 0] = np.array([0, 1, 0, 1])[:, None]
    states[..., 1] = ~states[..., 0]
    assert_refused(score_draws(model, states), "different modes", 2)


def test_modes_that_differ_only_a_little(no_truth):
    model, states = coins([0.5] * 8)
    states[0, :, 3] &= np.random.default_rng(1).random(3000) < 0.5
    score = score_draws(model, states)
    assert score.metrics["rhat_worst"] < 1.1
    assert_refused(score, "variable 3", 30)


def test_a_slow_variable_behind_a_fast_hamming_weight_is_named():
    model, states = MRF.from_pairwise(np.zeros(8), [(0, 1)], [-20], spins=True), coins([0.5] * 8)[1]
    states[..., 0] = np.repeat(states[:, :50, 0], 60, axis=1)
    states[..., 1] = ~states[..., 0]
    score = score_draws(model, states)
    assert score.metrics["converged"] == 1
    assert score.metrics["ess_worst"] == pytest.approx(200, rel=0.5)
    assert "hides a slow variable" in score.notes[0]
    assert score.metrics["ess"] == score.metrics["ess_worst"] < score.metrics["ess_hamming"] / 20


def test_a_mode_that_every_chain_misses():
    model = MRF.from_pairwise(np.zeros(8), [(0, 1)], [20], spins=True)
    states = exact_draws(model)
    states[..., :2] = 0
    for independent in True, False:
        assert_refused(score_draws(model, states, independent=independent), "miss the truth", 1.01)


@pytest.mark.parametrize("chains", [slice(0, 1), slice(None)])
def test_one_frozen_variable_among_moving_ones(no_truth, chains):
    model, states = coins([0.1] * 20)
    states[chains, :, 7] = 0
    assert_refused(score_draws(model, states), "Variable 7 is frozen", 1)


def test_frozen_chains():
    model, states = coins([0.3] * 4)
    assert_refused(score_draws(model, np.zeros_like(states)), "frozen", 1)
    states[2] = 0
    assert_refused(score_draws(model, states), "Chain 2 is frozen", 1)


@pytest.mark.parametrize("n", [6, 40])
def test_right_marginals_with_wrong_correlations(n):
    model = MRF.from_pairwise(np.zeros(n), [(0, 1), (2, 3)], [1, -1], spins=True)
    assert_refused(score_draws(model, coins([0.5] * n)[1], independent=True), "log weight", 5)


def test_correlations_that_the_model_lacks():
    model, states = coins([0.5] * 4)
    states[..., 1] = ~states[..., 0]
    assert_refused(score_draws(model, states, independent=True), "total variation", 2)


def test_impossible_draws():
    model = MRF.from_factors([2, 2], [([0, 1], [0, 0, 0, -np.inf])])
    score = score_draws(model, coins([0.3, 0.3])[1])
    assert_refused(score, "probability zero", 1)
    assert "kl" not in score.metrics


def test_a_conserved_hamming_weight_takes_the_worst_variable():
    model = MRF.from_factors([2, 2], [([0, 1], [-np.inf, 0, 0, -np.inf])])
    metrics = score_draws(model, np.repeat(exact_draws(model), 5, axis=1)).metrics
    assert metrics["converged"] == 1
    assert metrics["tau"] == pytest.approx(5, rel=0.2)


@pytest.mark.parametrize(("independent", "ess"), [(True, 12000), (False, 4)])
def test_a_point_mass_is_converged(independent, ess):
    model = MRF.from_factors([2, 3], [([0], [-np.inf, 0]), ([1], [0, -np.inf, -np.inf])])
    metrics = score_draws(model, exact_draws(model), independent=independent).metrics
    assert (metrics["converged"], metrics["ess"], metrics["tv"]) == (1, ess, 0)


@pytest.mark.parametrize("draws", [1, 2, 3, 9, 10])
def test_very_few_draws(draws):
    model, states = coins([0.5] * 4)
    assert score_draws(model, states[:1, :draws], independent=True).status == "unverified"
    assert_refused(score_draws(model, states[:1, :draws]), "sampler.draws", draws)


def test_one_chain_needs_the_truth(request):
    model, states = coins([0.5] * 4)
    assert score_draws(model, states[:1]).metrics["converged"] == 1
    request.getfixturevalue("no_truth")
    assert_refused(score_draws(model, states[:1]), "One chain", 1)


def test_the_exact_tau_overrules_a_hopeful_estimate():
    model, states = coins([0.5] * 4)
    assert score_draws(model, states, tau_exact=20).metrics["ess"] == 600
    assert_refused(score_draws(model, states, tau_exact=2000), "exact tau", 6)


@pytest.mark.parametrize(
    ("states", "message"),
    [
        (np.zeros((10, 2)), "shape"),
        (np.zeros((1, 0, 2)), "shape"),
        (np.full((1, 10, 2), -1), "spins"),
        (np.full((1, 10, 2), 256), "0 to 1"),
        (np.full((1, 10, 2), 0.5), "whole numbers"),
        (np.full((1, 10, 2), np.nan), "whole numbers"),
    ],
)
def test_bad_draws_are_refused(states, message):
    with pytest.raises(InputError, match=message):
        score_draws(coins([0.5, 0.5])[0], states)


@pytest.mark.parametrize(("n", "size"), [(5, 2), (1101, 2), (1101, 5), (551, 300)])
def test_stored_draws_come_back(tmp_path, n, size):
    dtype = np.min_scalar_type(size - 1)
    states = np.random.default_rng(0).integers(size, size=(2, 2000, n), dtype=dtype)
    arrays = draws_to_arrays(states)
    assert ("packed_states" in arrays) == (n > 5)
    np.savez(tmp_path / "draws.npz", **arrays)
    np.testing.assert_array_equal(load_draws(tmp_path / "draws.npz"), states, strict=True)


def test_the_scores_of_uniform_states_stand_beside_the_run_s():
    model = random_model(0, [2, 3, 2])
    metrics, table = score_draws(model, exact_draws(model)).metrics, brute_force(model)[0]
    assert metrics["fidelity_uniform"] == pytest.approx(np.sqrt(table / 12).sum() ** 2, abs=0.02)
    assert metrics["tv_uniform"] == pytest.approx(np.abs(table - 1 / 12).sum() / 2, abs=0.02)
