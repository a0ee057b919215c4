from itertools import combinations

import numpy as np
import pytest
from qiskit import qasm3
from qiskit.quantum_info import Statevector
from scipy.linalg import hadamard
from scipy.stats import chisquare

from bornbench.backends import Aer, AerMps, AerNoisy, Native, Quimb, quimb
from bornbench.circuits import Circuit, DiagonalLayer, Gate
from bornbench.circuits.circuit import MultiplexedRY
from bornbench.errors import InputError
from bornbench.experiments.amplitude import AmplitudeCheck
from bornbench.harness.config.catalogue import SHIPPED
from bornbench.mrf import RandomGraph
from bornbench.walsh import walsh_hadamard, walsh_hadamard_in_place


def any_gates(seed, n, count, names=("x", "h", "ry", "ry", "rz", "cx", "cx", "cx")):
    rng, gates = np.random.default_rng(seed), []
    for name in rng.choice([name for name in names if n > 1 or name != "cx"], count).tolist():
        qubits = tuple(rng.choice(n, 1 + (name == "cx"), replace=False).tolist())
        gates.append(Gate(name, qubits, (rng.uniform(-3, 3),) * name.startswith("r")))
    return gates


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_transform_is_the_hadamard_matrix(dtype):
    for n in range(20):
        values = np.random.default_rng(n).integers(-3, 4, 2**n).astype(dtype)
        high, low = hadamard(2 ** (n // 2), dtype), hadamard(2 ** (n - n // 2), dtype)
        found = walsh_hadamard(values)
        assert found.dtype == dtype
        np.testing.assert_array_equal(found, (high @ values.reshape(len(high), -1) @ low).ravel())


@pytest.mark.parametrize("bad", [np.ones(0), np.ones(6), np.ones(8)[::2], np.ones(4, int)])
def test_what_cannot_be_transformed_in_place_is_refused(bad):
    with pytest.raises(InputError):
        walsh_hadamard_in_place(bad)


@pytest.mark.parametrize(
    ("n", "count"), [(1, 9), (2, 30), (3, 40), (7, 5000), (15, 90), (17, 25), (18, 200)]
)
def test_native_agrees_with_aer_within_and_across_tiles(n, count):
    middle = MultiplexedRY(min(2, n - 1), np.linspace(1, 2, 2 ** min(2, n - 1)))
    real = any_gates(n, n, count, ("h", "ry", "cx"))
    for gates in real, [*any_gates(n, n, count), middle, *any_gates(n + 1, n, count // 2)]:
        circuit = Circuit(n, gates)
        expected = Aer().probabilities(circuit)
        np.testing.assert_allclose(Native().probabilities(circuit), expected, atol=1e-12)


@pytest.mark.parametrize(
    "gate",
    [
        Gate("x", (3,)),
        Gate("cx", (1, 1)),
        Gate("cx", (-1, 1)),
        Gate("y", (0,)),
        MultiplexedRY(2, np.ones(3)),
        DiagonalLayer.from_subsets([(0, 3)], [1]),
    ],
)
def test_native_refuses_a_gate_that_does_not_fit(gate):
    with pytest.raises(InputError):
        Native().probabilities(Circuit(3, [gate]))


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_diagonal_layer_follows_its_definition_compact_and_written_out(shuffled):
    n, rng = 5, np.random.default_rng(0)
    subsets = [subset for weight in range(5) for subset in combinations(range(n), weight)]
    subsets += subsets[-2:]
    if shuffled:
        rng.shuffle(subsets)
    angles, spins = rng.normal(size=len(subsets)), 1 - 2 * (np.c_[:32] >> np.arange(n) & 1)
    phases = angles @ [spins[:, list(subset)].prod(axis=1) for subset in subsets]
    # RZ and RY tell the phases from their negatives, which H alone would not.
    before = [Gate("h", (qubit,)) for qubit in range(n)]
    after = [Gate("rz", (1,), (0.7,)), *(Gate("ry", (qubit,), (1.0,)) for qubit in range(n))]
    state = Statevector(np.exp(1j * phases) / 32**0.5).evolve(Circuit(n, after).to_qiskit())
    circuit = Circuit(n, [*before, DiagonalLayer.from_subsets(subsets, angles), *after])
    program = qasm3.loads(circuit.to_qasm()).remove_final_measurements(False)
    np.testing.assert_allclose(Native().probabilities(circuit), state.probabilities(), atol=1e-13)
    assert Statevector(program).equiv(state)
    assert circuit.cx_count == program.count_ops()["cx"]


def test_a_subset_that_repeats_a_qubit_is_refused():
    with pytest.raises(InputError, match="distinct"):
        DiagonalLayer.from_subsets([(1, 1)], [1])


@pytest.mark.parametrize("trajectories", [False, True])
def test_noise_follows_the_closed_form(trajectories, monkeypatch):
    if trajectories:  # as for circuits too wide for a density matrix
        monkeypatch.setattr(AerNoisy, "max_exact_qubits", 0)
    gate, cx, flip, angle = 0.2, 0.3, 0.1, 0.9
    one = (1 - (1 - gate) * np.cos(angle)) / 2
    misread = np.array([[1 - flip, flip], [flip, 1 - flip]])
    expected = np.kron(misread, misread) @ ((1 - cx) * np.array([1 - one, 0, 0, one]) + cx / 4)
    backend = AerNoisy(gate_error=gate, cx_error=cx, readout_error=flip)
    circuit = Circuit(2, [Gate("ry", (0,), (angle,)), Gate("cx", (0, 1))])
    indices = backend.sample(circuit, 10_000, np.random.default_rng(0)) @ [1, 2]
    assert chisquare(np.bincount(indices), 10_000 * expected).pvalue > 1e-4
    if not trajectories:
        np.testing.assert_allclose(backend.probabilities(circuit), expected, atol=1e-12)


@pytest.mark.parametrize("kind", [AerMps, Quimb])
def test_an_mps_truncates_only_when_asked(kind):
    circuit = Circuit(12, any_gates(0, 12, 200))
    expected = Native().probabilities(circuit)
    assert np.abs(kind().probabilities(circuit) - expected).sum() < 1e-7
    truncated = kind(max_bond=4).probabilities(circuit)
    assert np.abs(truncated - expected).sum() > 0.1
    assert truncated.sum() == pytest.approx(1)


@pytest.mark.parametrize("kind", [AerMps, Quimb])
def test_an_mps_takes_shots_of_a_hundred_qubits(kind):
    chain = [Gate("cx", (qubit, qubit + 1)) for qubit in range(99)]
    circuit = Circuit(100, [Gate("h", (0,)), *chain, Gate("x", (70,))])
    bits = kind().sample(circuit, 50, np.random.default_rng(0))
    assert (bits ^ bits[:, :1] == (np.arange(100) == 70)).all()
    assert 0 < bits[:, 0].sum() < 50


def test_quimb_stops_rather_than_truncate(monkeypatch):
    monkeypatch.setattr(quimb, "MAX_EXACT_BOND", 4)
    with pytest.raises(InputError, match="max_bond"):
        Quimb().probabilities(Circuit(8, any_gates(0, 8, 200)))


def test_aer_follows_the_thread_setting(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    result = Aer()._run([Circuit(16, any_gates(0, 16, 5)).to_qiskit().measure_all(False)], 1024)
    assert result.results[0].metadata["parallel_state_update"] == 1


def test_a_circuit_too_long_to_write_out_is_refused_when_planned():
    AmplitudeCheck(RandomGraph("chain", 21), Native())
    with pytest.raises(InputError, match="backend=native"):
        AmplitudeCheck(RandomGraph("chain", 21), Aer())


def test_the_example_in_the_docs_runs():
    page = (SHIPPED / "docs" / "reference" / "backends.md").read_text(encoding="utf-8")
    names = {}
    exec(page.partition("```python\n")[2].partition("```")[0], names)
    assert np.abs(names["frequencies"][0] - names["exact"]).max() < 4 * 0.5 / np.sqrt(1000)
