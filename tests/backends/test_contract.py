from pkgutil import resolve_name

import numpy as np
import pytest
import yaml
from qiskit.quantum_info import Statevector
from scipy.stats import chisquare

from bornbench.backends import AerNoisy, BlueQubit
from bornbench.circuits import Circuit, DiagonalLayer, Gate
from bornbench.errors import InputError
from bornbench.experiments.amplitude import AmplitudeCheck
from bornbench.harness.config.catalogue import SHIPPED
from bornbench.mrf import RandomGraph

CHOICES = sorted((SHIPPED / "conf" / "backend").glob("*.yaml"))


@pytest.fixture(params=CHOICES, ids=lambda file: file.stem)
def backend(request):
    settings = yaml.safe_load(request.param.read_text())
    kind = resolve_name(settings.pop("_target_"))
    if kind is AerNoisy:
        settings |= {"gate_error": 0, "cx_error": 0, "readout_error": 0}
    return kind(**settings)


def random_circuit(seed, n=4):
    """Odd seeds have phases."""
    rng = np.random.default_rng(seed)
    gates = [Gate("x", (1,)), Gate("h", (0,))]
    for _ in range(3):
        if seed % 2:
            gates += [Gate("rz", (qubit,), (rng.uniform(0.5, 2.5),)) for qubit in range(n)]
            gates += [DiagonalLayer.from_subsets([(0, 2), (3, 0, 2)], rng.normal(size=2))]
        gates += [Gate("ry", (qubit,), (rng.uniform(0.5, 2.5),)) for qubit in range(n)]
        gates += [Gate("cx", tuple(rng.choice(n, 2, replace=False).tolist())) for _ in range(n)]
    return Circuit(n, gates)


def exact(circuit):
    return Statevector(circuit.to_qiskit()).probabilities()


def test_qubit_i_is_column_i_and_bit_i(backend):
    circuit, rng = Circuit(5, [Gate("x", (0,)), Gate("cx", (0, 3))]), np.random.default_rng(0)
    shots = backend.sample(circuit, 3, rng)
    assert shots.dtype == np.uint8
    assert shots.tolist() == [[1, 0, 0, 1, 0]] * 3
    assert backend.sample(Circuit(1, [Gate("x", (0,))]), 1, rng).tolist() == [[1]]
    assert next(backend.distributions([circuit], 3, rng))[0b01001] == 1
    if backend.max_exact_qubits:
        assert backend.probabilities(circuit)[0b01001] == pytest.approx(1)


def test_exact_distributions_agree_with_qiskit_or_are_refused(backend):
    circuits = [random_circuit(seed, n=4 + seed // 3) for seed in range(7)]
    found = backend.distributions(iter(circuits), None, np.random.default_rng(0))
    if not backend.max_exact_qubits:
        with pytest.raises(InputError, match="only shots"):
            next(found)
        return
    for circuit, table in zip(circuits, found, strict=True):
        np.testing.assert_allclose(table, exact(circuit), atol=1e-12)


def test_frequencies_agree_with_qiskit_and_are_independent_across_a_batch(backend):
    circuits = [random_circuit(0), random_circuit(1), random_circuit(1)]
    found = list(backend.distributions(circuits, 5000, np.random.default_rng(0)))
    for circuit, table in zip(circuits, found, strict=True):
        assert chisquare(5000 * table, 5000 * exact(circuit)).pvalue > 1e-4
    assert (found[1] != found[2]).any()


@pytest.mark.parametrize("seed", [2, 3])
def test_shots_agree_with_qiskit_and_come_in_no_order(backend, seed):
    circuit, shots = random_circuit(seed), 20_000
    indices = backend.sample(circuit, shots, np.random.default_rng(seed)) @ 2 ** np.arange(4)
    assert chisquare(np.bincount(indices, minlength=16), shots * exact(circuit)).pvalue > 1e-4
    assert abs(np.corrcoef(indices[1:], indices[:-1])[0, 1]) < 4 / np.sqrt(shots)


def test_the_generator_fixes_the_shots(backend):
    if isinstance(backend, BlueQubit):
        pytest.skip("the service takes no seed")
    first, again, other = (
        backend.sample(random_circuit(0), 100, np.random.default_rng(seed)) for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_the_amplitude_experiment_is_exact_or_near_its_floor(backend):
    metrics = AmplitudeCheck(RandomGraph("erdos_renyi", 6, beta=0.2), backend).run().metrics
    if backend.max_exact_qubits:
        assert metrics["tv"] < 1e-7
        assert "shots" not in metrics
    else:
        assert abs(metrics["tv"] - metrics["tv_floor"]) < 4 * 0.5 / np.sqrt(metrics["shots"])


def test_what_cannot_be_done_is_refused_before_work(backend):
    with pytest.raises(InputError, match="qubits, not 5000"):
        backend.sample(Circuit(5000, []), 1, np.random.default_rng(0))
    with pytest.raises(InputError, match="not 29"):
        backend.require_distribution(29, 100)
    with pytest.raises(InputError, match="not 27"):
        AmplitudeCheck(RandomGraph("chain", 27), backend)
    for shots in 0, 10**10:
        with pytest.raises(InputError, match="shots"):
            AmplitudeCheck(RandomGraph("chain", 4), backend, shots)
