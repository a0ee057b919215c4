import math

import numpy as np
import pytest

from bornbench.circuits.mps import Mps, load_mps
from bornbench.circuits.mps.beam import likely_states, superpose
from bornbench.circuits.mps.draws import draw_canonical, right_canonical
from bornbench.circuits.mps.frontier import follow_conditionals
from bornbench.circuits.mps.growth import grow
from bornbench.circuits.mps.terms import merged_terms, with_foresight
from bornbench.circuits.mps_build import build_mps
from bornbench.errors import InputError
from bornbench.metrics import fidelity
from bornbench.metrics.mps_fidelity import mps_fidelity
from bornbench.mrf import MRF, random_mrf, read_mrf, solve
from bornbench.mrf.enumeration import probabilities
from bornbench.mrf.mean_field import mean_field, product_fidelity
from oracles import all_states, brute_force, random_model


def contract(tensors, states):
    vectors = np.ones((len(states), 1))
    for tensor, bits in zip(tensors, states.T, strict=True):
        vectors = np.einsum("sl,lsr->sr", vectors, tensor[:, bits])
    return vectors[:, 0]


def table(state, model):
    return contract(state.tensors, all_states(model)[:, state.order]) ** 2


def spin_glass(family, n, scale, seed=0):
    rng, edges = np.random.default_rng(seed), random_mrf(family, n).edges
    fields, couplings = rng.normal(0, scale / 4, n), rng.normal(0, scale, len(edges))
    return MRF.from_pairwise(fields, edges, couplings, spins=True)


def test_draws_follow_tensors_in_any_gauge():
    rng, bonds = np.random.default_rng(0), [1, 3, 5, 2, 1]
    tensors = [1e90 * rng.normal(size=(bonds[k], 2, bonds[k + 1])) for k in range(4)]
    grid = all_states(MRF.from_factors([2] * 4, []))
    exact = contract([tensor / 1e90 for tensor in tensors], grid) ** 2
    exact /= exact.sum()
    bits = draw_canonical(right_canonical(tensors), 10**5, rng)[0]
    counts = np.bincount(bits @ [1, 2, 4, 8], minlength=16)
    assert (np.abs(counts - 1e5 * exact) < 5 * np.sqrt(1e5 * exact) + 1).all()


@pytest.mark.parametrize("seed", range(8))
def test_every_method_is_exact_in_any_order_when_the_bond_suffices(seed):
    model = random_model(seed, [2] * 7, n_factors=2 + seed, max_order=6, zeros=0.3 * (seed % 3))
    model = model.given({3: 0} if seed % 2 else {})
    order, plain = np.random.default_rng(seed).permutation(7), merged_terms(model)
    exact = brute_force(model)[0]

    def from_beam(terms, order, bond):
        states = likely_states(terms, order, 2**7)
        return superpose(states, model.log_weight(states), order, bond)

    for method in grow, follow_conditionals, from_beam:
        for terms in plain, with_foresight(plain):
            state = Mps(method(terms, order, 2**6), order)
            assert table(state, model) == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize("scale", [1, 3, 30, 3000])
@pytest.mark.parametrize("family", ["erdos_renyi", "grid", "chain"])
def test_strong_frustrated_couplings_lose_nothing(family, scale):
    model = spin_glass(family, 10, scale)
    assert fidelity(table(build_mps(model), model), probabilities(model)) > 1 - 1e-8


def test_a_dense_frustrated_model_with_few_likely_states_is_found():
    model = random_mrf("erdos_renyi", 22, 11, "clique_table")
    assert mps_fidelity(model, build_mps(model, 16), None).value > 0.98


def test_both_modes_of_a_ferromagnet_are_kept():
    edges = np.column_stack(np.triu_indices(24, 1))
    model = MRF.from_pairwise(np.full(24, 0.01), edges, np.full(len(edges), 2.0), spins=True)
    assert build_mps(model, 2).marginals()[:, 1] == pytest.approx(1 / (1 + math.exp(-0.48)))


def ferromagnetic_chain(n):
    edges = np.column_stack([np.arange(n - 1), np.arange(1, n)])
    return MRF.from_pairwise(np.zeros(n), edges, np.full(n - 1, 2.0), spins=True)


def test_bond_one_takes_one_mode_and_not_the_saddle_between_them():
    model = ferromagnetic_chain(12)
    marginals = mean_field(model, np.random.default_rng(0)).marginals
    rival = product_fidelity(model, marginals, solve(model).log_z)
    assert fidelity(table(build_mps(model, 1), model), probabilities(model)) > rival > 0.42


def test_bond_one_keeps_to_one_mode_along_a_long_chain():
    ones = build_mps(ferromagnetic_chain(400), 1).marginals()[:, 1]
    assert abs(ones.mean() - 0.5) > 0.49


def test_a_shuffled_chain_is_put_in_order():
    rng, n = np.random.default_rng(0), 2000
    path = rng.permutation(n)
    edges = np.delete(np.column_stack([path[:-1], path[1:]]), [50, 700], axis=0)
    model = MRF.from_pairwise(rng.normal(0, 9, n), edges, rng.normal(0, 9, n - 3), spins=True)
    state = build_mps(model)
    assert state.bond == 2
    assert state.marginals() == pytest.approx(solve(model).marginals, abs=1e-6)


@pytest.mark.parametrize("chi", [1, 2, 3])
def test_a_truncated_state_describes_itself_truly(chi):
    model = spin_glass("erdos_renyi", 9, 0.4)
    state, grid = build_mps(model, chi), all_states(model)
    q = table(state, model)
    assert state.bond == chi
    assert q.sum() == pytest.approx(1)
    assert np.exp(state.log_probability(grid)) == pytest.approx(q)
    assert state.marginals()[:, 1] == pytest.approx(q @ grid)
    states, logs = state.sample_with_logs(100, np.random.default_rng(0))
    assert np.exp(logs) == pytest.approx(q[states @ 2 ** np.arange(9)])


def test_quimb_gets_the_same_state_with_indices_named_after_variables():
    model = spin_glass("erdos_renyi", 6, 0.5)
    order = np.array([2, 5, 1, 3, 0, 4])
    state = Mps(grow(merged_terms(model), order, 8), order)
    network, exact = state.to_quimb(), brute_force(model)[0]
    assert network.site_inds == ("x2", "x5", "x1", "x3", "x0", "x4")
    dense = network.contract(all).to_dense([f"x{i}" for i in reversed(range(6))])
    assert np.ravel(dense) ** 2 == pytest.approx(exact)
    assert network.H @ network == pytest.approx(1)
    assert sum(tensor.size for tensor in network) == state.n_params
    assert network.bond_sizes() == [len(tensor) for tensor in state.tensors[1:]]
    ones = network.copy().local_expectation_canonical(np.diag([0.0, 1.0]), 1)
    assert ones == pytest.approx(exact @ all_states(model)[:, 5])
    bits, chance = next(iter(network.sample(1, seed=0)))
    assert chance == pytest.approx(exact[np.dot(bits, 2**order)])
    assert build_mps(random_mrf("chain", 1)).to_quimb().site_inds == ("x0",)


def test_a_file_that_is_no_mps_is_refused(tmp_path):
    np.savez(tmp_path / "draws.npz", states=np.zeros(3))
    with pytest.raises(InputError, match="not an MPS"):
        load_mps(tmp_path / "draws.npz")


@pytest.mark.parametrize(
    ("model", "chi", "message"),
    [
        (lambda: random_mrf("chain", 4), 0, "chi must be"),
        (lambda: random_mrf("chain", 4), 513, "chi must be"),
        (lambda: random_mrf("chain", 200_001), 2, "200,000 variables"),
        (lambda: random_mrf("two_clique", 42, 0, "clique_table"), 2, "variables in a factor"),
        (lambda: random_mrf("grid", 900), 512, "Lower chi"),
        (lambda: random_mrf("erdos_renyi", 1000), 32, "too dense"),
    ],
)
def test_limits_are_refused(model, chi, message):
    with pytest.raises(InputError, match=message):
        build_mps(model(), chi)


def test_forty_dense_variables_reach_the_target_at_bond_eight():
    models, rng = (
        [random_mrf("erdos_renyi", 40, seed) for seed in range(3)],
        np.random.default_rng(0),
    )
    found = [mps_fidelity(model, build_mps(model, 8), rng) for model in models]
    assert {each.method for each in found} == {"exact_z"}
    assert np.mean([each.value - 2 * each.se for each in found]) > 0.95


def test_a_strongly_coupled_public_grid_has_the_published_marginals(public_data):
    path = public_data / "uai" / "Grids_12.uai"
    numbers = path.with_suffix(".uai.MAR").read_text().split()[2:]
    published = np.array(numbers, float).reshape(-1, 3)[:, 1:]
    assert build_mps(read_mrf(path)).marginals() == pytest.approx(published, abs=2e-3)
