import numpy as np
import pytest

from bornbench.backends import AerMps, Quimb
from bornbench.data.blobs import Blobs
from bornbench.errors import InputError
from bornbench.generators.iqp import Iqp
from bornbench.iqp import GateSet
from bornbench.iqp.bond import bond_bits, require_bond
from bornbench.iqp.training import IqpTraining


@pytest.mark.parametrize("count", [1, 3, 6, 12, 60])
def test_the_bound_holds_for_the_ranks_of_the_state(count):
    rng = np.random.default_rng(count)
    gates = GateSet.random(8, count, 3, rng)
    signs = (-1.0) ** np.bitwise_count(np.arange(256)[:, None] & gates.masks)
    state = np.exp(1j * signs @ rng.normal(size=count))
    rank = max(np.linalg.matrix_rank(state.reshape(-1, 2**cut)) for cut in range(1, 8))
    assert rank <= 2 ** bond_bits(gates) <= 2 * rank


def test_a_chain_and_a_star_are_narrow():
    assert bond_bits(GateSet.on_edges(50, [(i, i + 1) for i in range(49)])) == 1
    assert bond_bits(GateSet.on_edges(50, [(0, i) for i in range(1, 50)])) == 1
    assert bond_bits(GateSet.up_to_weight(50, 1)) == 0


@pytest.mark.parametrize("backend", [AerMps, Quimb])
def test_a_dense_circuit_is_refused_before_training(backend):
    bits = Blobs(n=30, rows=100).load()
    model = Iqp(backend=backend(), train=IqpTraining(steps=10**6))
    with pytest.raises(InputError, match=r"2\^15.*backend.max_bond"):
        model.fit(bits, bits, np.random.default_rng(0))
    require_bond(GateSet.up_to_weight(30, 2), backend(max_bond=8))


@pytest.mark.parametrize(
    ("n", "keys", "weights"),
    [
        (3, {}, [2, 3]),
        (22, {}, [2, 3, 4, 6]),
        (23, {}, [2, 3]),
        (23, {"loss": "kl"}, [2, 3]),
        (33, {}, [2]),
        (7, {"engine": "estimator"}, [2, 3, 4, 6]),
        (12, {"engine": "estimator"}, [2, 3]),
    ],
)
def test_only_weights_that_train_quickly_are_tried(n, keys, weights):
    tried = Iqp(train=IqpTraining(**keys)).gate_sets(n, np.random.default_rng(0))
    assert [gates.weights.max() for gates in tried] == weights
