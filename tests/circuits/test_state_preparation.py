import numpy as np
import pytest
from qiskit import qasm3
from qiskit.quantum_info import Statevector

from bornbench.backends import Aer, Native
from bornbench.circuits import prepare_state
from bornbench.errors import InputError
from bornbench.experiments.amplitude import AmplitudeCheck
from bornbench.mrf import MRF, RandomGraph
from bornbench.samplers.amplitude import Amplitude
from oracles import brute_force, random_model


@pytest.mark.parametrize("seed", range(12))
def test_elementary_gates_prepare_the_square_root_in_qiskit(seed):
    n = 1 + seed % 6
    target, _ = brute_force(random_model(seed, [2] * n, zeros=0.4))
    circuit = prepare_state(target)
    program = circuit.to_qiskit()
    np.testing.assert_allclose(Statevector(program).data, np.sqrt(target), atol=1e-13)
    assert circuit.cx_count == program.count_ops().get("cx", 0) == 2**n - 2


@pytest.mark.parametrize("backend", [Native(), Aer()])
def test_a_symmetric_ring_is_prepared_exactly(backend):
    ring = [(i, (i + 1) % 9) for i in range(9)]
    target, _ = brute_force(MRF.from_pairwise(np.zeros(9), ring, np.ones(9), spins=True))
    np.testing.assert_allclose(backend.probabilities(prepare_state(target)), target, atol=1e-13)


def test_the_experiment_exports_the_circuit_that_it_checked():
    graph = RandomGraph("erdos_renyi", 5, seed=1)
    result = AmplitudeCheck(graph, Aer()).run()
    assert result.metrics["fidelity"] == pytest.approx(1, abs=1e-12)
    assert result.metrics["tv"] < 1e-12
    assert result.metrics["cx_count"] == 30
    program = qasm3.loads(result.artifacts["circuit.qasm"]).remove_final_measurements(False)
    target, _ = brute_force(graph.build())
    np.testing.assert_allclose(Statevector(program).probabilities(), target, atol=1e-13)


@pytest.mark.parametrize("bad", [[1.0], [0.5, 0.25, 0.25], [0, 0], [1.5, -0.5], [np.nan, 1]])
def test_a_vector_that_is_no_distribution_on_qubits_is_refused(bad):
    with pytest.raises(InputError, match="2\\^n probabilities"):
        prepare_state(bad)


def test_a_model_that_is_not_binary_is_refused():
    with pytest.raises(InputError, match="variable 1 has 3"):
        Amplitude().sample(random_model(0, [2, 3]), np.random.default_rng(0))
