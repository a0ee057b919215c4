"""The contract of a back end."""

import numpy as np

from bornbench.backends import Backend, CircuitBatch, Native
from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate
from bornbench.testing.assertions import require, require_bits, require_sample

_QUBITS = 4


def check_backend(backend: Backend, *, noisy: bool = False, shots: int = 4000) -> None:
    """Run six small circuits on a back end. A paid one charges for them.

    Args:
        backend: The back end.
        noisy: Ask only that each qubit mostly reads right, not for exact statistics.
        shots: How many of each circuit.

    Raises:
        AssertionError: With the rule that was broken.
    """
    rng = np.random.default_rng(0)
    flips = Circuit(_QUBITS, [Gate("x", (0,)), Gate("cx", (0, 2))])
    bits = backend.sample(flips, shots, rng)
    require_bits(bits, (shots, _QUBITS), "sample")
    require(
        bits.mean(axis=0).round().tolist() == [1, 0, 1, 0],
        "Qubit i must be column i, and a CX lists its control first.",
    )
    batch = CircuitBatch([_circuit(seed) for seed in (1, 2, 2)])
    results = [np.asarray(each) for each in backend.run(batch, shots, rng)]
    require(len(results) == len(batch), "run must give one array for each circuit of a batch.")
    for circuit, bits in zip(batch, results, strict=True):
        require_bits(bits, (shots, _QUBITS), "run")
        if not noisy:
            require_sample(bits, Native().probabilities(circuit), "The shots")
    one, other = (np.unique(bits, axis=0, return_counts=True)[1] for bits in results[1:])
    require(
        not np.array_equal(one, other), "The circuits of a batch must not share their randomness."
    )
    for circuit in (flips, _circuit(3)) if backend.max_exact_qubits >= _QUBITS else ():
        found, exact = backend.probabilities(circuit), Native().probabilities(circuit)
        require(
            np.shape(found) == exact.shape and (noisy or np.allclose(found, exact, atol=1e-6)),
            "probabilities must be the circuit's, with qubit i as bit i of the index.",
        )


def _circuit(seed: int) -> Circuit:
    """Every kind of gate. The seed changes only the angles."""
    rng = np.random.default_rng(seed)
    gates: list[Gate | DiagonalLayer] = [Gate("x", (1,)), Gate("h", (0,))]
    for pairs in [(0, 1), (3, 2)], [(2, 0), (1, 3)]:
        gates += [Gate("ry", (qubit,), (rng.uniform(0.5, 2.5),)) for qubit in range(_QUBITS)]
        gates += [Gate("rz", (qubit,), (rng.uniform(0.5, 2.5),)) for qubit in range(_QUBITS)]
        gates += [DiagonalLayer.from_subsets([(0, 2), (0, 1, 3)], rng.normal(size=2))]
        gates += [Gate("cx", pair) for pair in pairs]
    return Circuit(_QUBITS, [*gates, Gate("h", (2,))])
