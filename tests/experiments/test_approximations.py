import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.experiments.approximations import LoopyBp, MeanField
from bornbench.experiments.ess import Ess
from bornbench.mrf import MRF, ModelFile, RandomGraph, solve
from bornbench.mrf.belief_propagation import loopy_bp
from bornbench.mrf.mean_field import mean_field, product_fidelity
from bornbench.samplers.two_blocks import TwoBlocksAsPublished
from oracles import all_states, brute_force, random_model


def true_marginals(model):
    table, _ = brute_force(model)
    most = model.cardinalities.max()
    return np.array([np.bincount(column, table, most) for column in all_states(model).T])


def random_factor_tree(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 7)
    factors = [((), rng.normal())]
    for scope in (2, 0, 1), (2, 3), (4, 1, 5), (5,), (3,):
        table = rng.normal(0, 2, sizes[list(scope)])
        table.ravel()[1:][rng.random(table.size - 1) < 0.3] = -np.inf
        factors.append((scope, table))
    return MRF.from_factors(sizes, factors)


@pytest.mark.parametrize("seed", range(8))
def test_belief_propagation_is_exact_on_a_tree(seed):
    model = random_factor_tree(seed).given({4: 0} if seed % 2 else {})
    found = loopy_bp(model)
    assert found.converged
    np.testing.assert_allclose(found.marginals, true_marginals(model), atol=1e-10)
    assert found.log_z == pytest.approx(brute_force(model)[1], abs=1e-9)


def test_belief_propagation_survives_couplings_that_would_underflow():
    model = MRF.from_pairwise([3000, 0, -3000.5], [(0, 1), (1, 2)], [5000, 5000], spins=True)
    np.testing.assert_allclose(loopy_bp(model).marginals, solve(model).marginals, atol=1e-9)


@pytest.mark.parametrize("beta", [30, 100, 300])
def test_belief_propagation_is_exact_where_plain_weights_give_way_to_logs(beta):
    for seed in range(8):
        model = random_factor_tree(seed).tempered(beta)
        found, truth = loopy_bp(model), solve(model)
        np.testing.assert_allclose(found.marginals, truth.marginals, atol=1e-10)
        assert found.log_z == pytest.approx(truth.log_z, abs=1e-9)


def test_belief_propagation_on_a_loop_finds_the_known_fixed_point():
    # On a uniform ring the fixed point is the transfer matrix's leading eigenvector.
    field, coupling, n = 0.3, 0.9, 4
    ring = [(i, (i + 1) % n) for i in range(n)]
    found = loopy_bp(MRF.from_pairwise([field] * n, ring, [coupling] * n, spins=True))
    spin = np.array([-1, 1])
    transfer = np.exp(coupling * np.outer(spin, spin) + field * np.add.outer(spin, spin) / 2)
    values, vectors = np.linalg.eigh(transfer)
    np.testing.assert_allclose(found.marginals, [vectors[:, -1] ** 2] * n, atol=1e-7)
    assert found.log_z == pytest.approx(n * np.log(values[-1]), abs=1e-7)


@pytest.mark.parametrize("damping", [0, 0.3, 0.5])
@pytest.mark.parametrize("sizes", [[2, 2, 2, 2, 2], [2, 3, 1, 4, 2]])
def test_plain_weights_and_logs_make_the_same_passes(sizes, damping, monkeypatch):
    rng, sizes = np.random.default_rng(0), np.array(sizes)
    scopes = [], [0], [3], [3], [3, 0], [1, 0, 3], [2, 1], [1, 3], [4, 0, 1], [2, 3, 1]
    model = MRF.from_factors(sizes, [(s, rng.normal(0, 2, sizes[s])) for s in scopes])
    monkeypatch.setattr("bornbench.mrf.belief_propagation._UNDAMPED_STEPS", 1)
    runs = [(model, {"steps": 3}), (model.given({4: 1}), {})]
    plain = [loopy_bp(each, damping=damping, **keys) for each, keys in runs]
    monkeypatch.setattr("bornbench.mrf.belief_propagation.LOG_TINY", 1)
    for found, (each, keys) in zip(plain, runs, strict=True):
        expected = loopy_bp(each, damping=damping, **keys)
        np.testing.assert_allclose(found.marginals, expected.marginals, atol=1e-7)
        assert found.log_z == pytest.approx(expected.log_z, abs=1e-7)


def test_belief_propagation_without_factors():
    assert loopy_bp(MRF.from_factors([2, 3], [])).log_z == pytest.approx(np.log(6))


def test_belief_propagation_names_a_contradiction():
    only = [[0, -np.inf], [-np.inf, 0]]
    with pytest.raises(InputError, match="Z = 0"):
        loopy_bp(MRF.from_factors([2], [((0,), only[0]), ((0,), only[1])]))


@pytest.mark.parametrize("seed", range(8))
def test_mean_field_is_a_stationary_point_with_the_bound_and_fidelity_it_claims(seed):
    model = random_model(seed, [2, 3, 2, 4], zeros=0.3 * (seed % 2))
    found = mean_field(model, np.random.default_rng(seed))
    table, log_z = brute_force(model)
    states = all_states(model)

    def product(marginals):
        return marginals[np.arange(model.n), states].prod(axis=1)

    def kl(marginals):
        q = product(marginals)
        return q[q > 0] @ np.log(q[q > 0] / table[q > 0])

    assert found.converged
    assert log_z - found.log_z == pytest.approx(kl(found.marginals), abs=1e-9)
    expected = np.sqrt(product(found.marginals) * table).sum() ** 2
    assert product_fidelity(model, found.marginals, log_z) == pytest.approx(expected)
    nudged = found.marginals * np.random.default_rng(0).uniform(0.99, 1.01, found.marginals.shape)
    assert kl(nudged / nudged.sum(axis=1, keepdims=True)) > kl(found.marginals)


@pytest.mark.parametrize(("n", "reference"), [(8, 0.950), (10, 0.901), (12, 0.851)])
def test_mean_field_reaches_the_reference_fidelity(n, reference):
    metrics = MeanField(RandomGraph("erdos_renyi", n)).run().metrics
    assert metrics["fidelity"] == pytest.approx(reference, abs=5e-4)


@pytest.mark.parametrize("method", [MeanField, LoopyBp])
def test_stopping_early_is_reported(method):
    result = method(RandomGraph("erdos_renyi", 10), steps=2).run()
    assert result.metrics["converged"] == 0
    assert "Still changing" in result.notes[0]


@pytest.mark.parametrize("method", [MeanField, LoopyBp])
def test_a_real_model_with_zeros_and_evidence_is_scored(method, public_data):
    metrics = method(ModelFile(public_data / "uai" / "Pedigree_11.uai")).run().metrics
    assert np.isfinite(list(metrics.values())).all()
    assert 0 < metrics["marginal_mae"] < 0.5


def test_the_published_two_block_procedure_looks_good_and_is_caught():
    metrics = Ess(RandomGraph("erdos_renyi", 10), TwoBlocksAsPublished()).run().metrics
    assert metrics["tau_as_published"] < 3
    assert metrics["converged"] == 0
    assert metrics["tv"] > 0.5
