import numpy as np
import pytest

from bornbench.metrics.transition import exact_mixing
from bornbench.mrf import MRF, random_mrf
from oracles import all_states, brute_force, random_model


def dense_answer(model, blocks, thin):
    table, _ = brute_force(model)
    states, table = all_states(model)[table > 0], table[table > 0]
    step = np.zeros((len(table), len(table)))
    for block in blocks:
        rest = np.delete(states, block, axis=1)
        weights = (rest[:, None] == rest[None]).all(axis=2) * table
        step += weights / weights.sum(axis=1, keepdims=True) / len(blocks)
    weight = (states != 0).sum(axis=1)
    centred = weight - table @ weight
    summed = np.linalg.solve(
        np.eye(len(table)) - np.linalg.matrix_power(step, thin) + table, centred
    )
    tau = 2 * (table * centred) @ summed / (table @ centred**2) - 1
    return tau, 1 - np.sort(np.linalg.eigvals(step).real)[-2]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("blocks", [[[0], [1], [2], [3], [4]], [[0, 3], [1, 2, 3], [4]]])
def test_against_the_dense_transition_matrix(seed, blocks):
    model = random_model(seed, [2, 3, 2, 4, 2], zeros=0.3).tempered(1 + seed)
    thin = 1 + seed % 3
    found = exact_mixing(model, blocks, thin)
    assert (found.tau, found.spectral_gap) == pytest.approx(dense_answer(model, blocks, thin), 1e-5)


def test_one_block_of_everything_is_independent():
    found = exact_mixing(random_mrf("chain", 5), [range(5)])
    assert (found.tau, found.spectral_gap) == pytest.approx((1, 1))


def test_a_chain_that_cannot_cross_has_no_gap():
    equal = MRF.from_factors([2, 2], [([0, 1], [0, -np.inf, -np.inf, 0])])
    found = exact_mixing(equal, [[0], [1]])
    assert (found.tau, found.spectral_gap) == (None, 0)


def test_large_models_have_no_answer():
    assert exact_mixing(random_mrf("chain", 40), [[k] for k in range(40)]) is None
