import numpy as np
import pytest
from qiskit.quantum_info import Statevector
from scipy.stats import chisquare

from bornbench.backends import Aer, Native
from bornbench.circuits import Circuit, Gate
from bornbench.errors import InputError

pytestmark = pytest.mark.parametrize("backend", [Native(), Aer()], ids=repr)


def random_circuit(seed, n=4):
    rng = np.random.default_rng(seed)
    gates = [Gate("x", (1,))]
    for _ in range(3):
        gates += [Gate("ry", (qubit,), (rng.uniform(0.5, 2.5),)) for qubit in range(n)]
        gates += [Gate("cx", tuple(rng.choice(n, 2, replace=False).tolist())) for _ in range(n)]
    return Circuit(n, gates)


def test_qubit_i_is_column_i_and_bit_i(backend):
    circuit = Circuit(5, [Gate("x", (0,)), Gate("cx", (0, 3))])
    shots = backend.sample(circuit, 3, np.random.default_rng(0))
    assert shots.dtype == np.uint8
    assert shots.tolist() == [[1, 0, 0, 1, 0]] * 3
    assert backend.probabilities(circuit)[0b01001] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_probabilities_and_shots_agree_with_qiskit(backend, seed):
    circuit = random_circuit(seed)
    expected = Statevector(circuit.to_qiskit()).probabilities()
    np.testing.assert_allclose(backend.probabilities(circuit), expected, atol=1e-12)
    indices = backend.sample(circuit, 50_000, np.random.default_rng(seed)) @ 2 ** np.arange(4)
    assert chisquare(np.bincount(indices, minlength=16), 50_000 * expected).pvalue > 1e-4
    assert abs(np.corrcoef(indices[1:], indices[:-1])[0, 1]) < 4 / np.sqrt(50_000)


def test_the_generator_fixes_the_shots(backend):
    first, again, other = (
        backend.sample(random_circuit(0), 100, np.random.default_rng(seed)) for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_too_many_qubits_are_refused(backend):
    with pytest.raises(InputError, match="qubits, not 5000"):
        backend.sample(Circuit(5000, []), 1, np.random.default_rng(0))
