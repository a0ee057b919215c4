import numpy as np
import pytest

from bornbench.circuits.mps import Mps
from bornbench.circuits.mps_build import build_mps
from bornbench.metrics import fidelity
from bornbench.metrics.mps_fidelity import mps_fidelity, one_sided_fidelity, two_sided_fidelity
from bornbench.mrf import MRF, log_partition, random_mrf
from bornbench.samplers import Gibbs, ParallelTempering
from oracles import all_states, brute_force, random_model


def tempering(model, chains, draws, rng):
    ladder = {"replicas": 16, "min_beta": 0.05, "swap_interval": 1, "thin": 2}
    return ParallelTempering(chains=chains, draws=draws, **ladder).sample(model, rng).states


def gibbs(model, chains, draws, rng):
    return Gibbs().sample(model, rng).states


def ferromagnet(n, coupling):
    edges = np.column_stack(np.triu_indices(n, 1))
    return MRF.from_pairwise(np.zeros(n), edges, np.full(len(edges), coupling), spins=True)


def product(n, chance):
    return Mps([np.sqrt([1 - chance, chance]).reshape(1, 2, 1)] * n, np.arange(n))


def truncated(model, chi):
    return model, build_mps(model, chi)


CASES = {
    "truncated": lambda: truncated(random_mrf("erdos_renyi", 11, 3, "clique_table"), 2),
    "zeros": lambda: truncated(random_model(2, [2] * 9, 14, zeros=0.6).given({4: 0}), 1),
    "missed_mode": lambda: (ferromagnet(10, 0.3), product(10, 0.005)),
    # The second mode is drawn about once in 2,000 times, with a huge weight.
    "heavy_tail": lambda: (ferromagnet(4, 3.0), product(4, 0.15)),
}


@pytest.mark.parametrize("case", CASES)
def test_enumeration_is_exact_and_both_estimates_cover_it(case):
    model, state = CASES[case]()
    p, q = brute_force(model)[0], np.exp(state.log_probability(all_states(model)))
    exact, log_z = mps_fidelity(model, state, None), log_partition(model)
    assert (exact.value, exact.se) == (pytest.approx(fidelity(p, q)), 0)
    assert exact.impossible_mass == pytest.approx(q[p == 0].sum())
    assert exact.value < 0.99

    rng = np.random.default_rng(0)
    for estimates in (
        [one_sided_fidelity(model, state, log_z, rng, 2000) for _ in range(100)],
        [two_sided_fidelity(model, state, rng, 2000, [tempering]) for _ in range(20)],
    ):
        misses = np.array([abs(found.value - exact.value) / found.se for found in estimates])
        assert (misses < 2).mean() >= 0.9
        assert misses.max() < 4
        assert np.median([found.se for found in estimates]) < 0.03


@pytest.mark.parametrize("observed", [[0], [5, 2], [1, 3, 4], range(5), range(6)])
def test_enumeration_counts_the_mass_that_contradicts_the_evidence(observed):
    whole = random_mrf("erdos_renyi", 6, 1, "clique_table")
    model = whole.given({variable: variable % 2 for variable in observed})
    state = Mps(build_mps(whole, 3).tensors, np.array([4, 2, 0, 5, 1, 3]))
    p, q = brute_force(model)[0], np.exp(state.log_probability(all_states(model)))
    found = mps_fidelity(model, state, None)
    assert (found.value, found.impossible_mass) == pytest.approx((fidelity(p, q), q[p == 0].sum()))


def test_a_missed_mode_shows_where_z_is_out_of_reach():
    found = mps_fidelity(ferromagnet(60, 0.1), product(60, 1e-5), np.random.default_rng(0), 8000)
    assert (found.method, found.converged) == ("two_sided", True)
    assert abs(found.value - 0.5) < 3 * found.se < 0.1


def test_stuck_chains_are_reported_and_claim_nothing():
    rng = np.random.default_rng(0)
    found = two_sided_fidelity(ferromagnet(60, 0.1), product(60, 1e-5), rng, 2000, [gibbs])
    assert not found.converged
    assert "did not converge" in found.notes[0]
    assert found.value - found.se <= 0 < 1 <= found.value + found.se + 1e-12
