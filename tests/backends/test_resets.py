"""Measuring and resetting mid-circuit, and post-selection."""

import numpy as np
import pytest
from qiskit.quantum_info import Statevector

from bornbench.backends import Aer, AerMps, CircuitBatch, Native, Quimb, branching
from bornbench.circuits import Circuit, Gate
from bornbench.errors import InputError
from bornbench.testing.assertions import require_sample


def random_pair(seed, n=3, resets=3):
    """A circuit that resets, and the chances of its shots from one that swaps in new qubits."""
    rng = np.random.default_rng(seed)
    gates, unrolled = [], []
    for spare in range(n, n + resets + 1):
        layer = []
        for _ in range(6):
            one, other = rng.choice(n, 2, replace=False).tolist()
            layer += [Gate(str(rng.choice(["ry", "ry", "rz"])), (one,), (rng.uniform(0.5, 2.5),))]
            layer += [Gate("cx", (one, other))] * int(rng.integers(2))
        gates, unrolled = gates + layer, unrolled + layer
        if spare < n + resets:
            gates += [Gate("measure_reset", (one,))]
            unrolled += [Gate("cx", (one, spare)), Gate("cx", (spare, one))]
    return Circuit(n, gates), Statevector(Circuit(n + resets, unrolled).to_qiskit()).probabilities()


@pytest.mark.parametrize(
    ("backend", "seed"), [*((Native(), seed) for seed in range(8)), (Aer(), 0), (AerMps(), 1)]
)
def test_shots_have_the_final_bits_and_then_those_read_mid_way(backend, seed):
    circuit, exact = random_pair(seed)
    shots = 100_000 if backend.allows_shortcuts else 1500
    bits = backend.sample(circuit, shots, np.random.default_rng(seed))
    assert (bits.shape, bits.dtype) == ((shots, 6), np.uint8)
    require_sample(bits[: shots // 2], exact, "The first half")


@pytest.mark.parametrize(("backend", "shots"), [(Native(), 200_000), (Aer(), 3000)])
def test_post_selection_keeps_the_right_share_and_columns(backend, shots, monkeypatch):
    monkeypatch.setattr(branching, "_MAX_AMPLITUDES", 4)
    monkeypatch.setattr(branching, "_MAX_FUSED_CONTROLS", 0)
    monkeypatch.setattr("bornbench.backends.base._BITS_AT_ONCE", 6 * 1100)
    circuit, exact = random_pair(2)
    bits = backend.prepare_post_selected(circuit, [4, 0, 1, 3])(shots, np.random.default_rng(0))
    kept = exact.reshape([2] * 6)[0, :, :, 0].transpose(1, 2, 3, 0).ravel()
    assert abs(len(bits) - shots * kept.sum()) < 5 * np.sqrt(shots * kept.sum())
    require_sample(bits, kept / kept.sum(), "The kept shots")


def test_a_wide_circuit_runs_if_few_qubits_are_in_superposition():
    ladder = [Gate("h", (0,)), *(Gate("cx", (k, k + 1)) for k in range(149))]
    circuit = Circuit(150, [*ladder, Gate("measure_reset", (70,))])
    bits = Native().sample(circuit, 100, np.random.default_rng(0))
    assert not bits[:, 70].any()
    assert set(np.delete(bits, 70, axis=1).sum(axis=1)) == {0, 150}
    everywhere = [Gate("h", (k,)) for k in range(30)] * 2
    with pytest.raises(InputError, match="superposition"):
        Native().prepare(Circuit(30, [*everywhere, Gate("measure_reset", (0,))]))


def test_exports_read_into_the_same_bits():
    circuit = Circuit(2, [Gate("ry", (1,), (0.5,)), Gate("measure_reset", (1,))])
    program, values = CircuitBatch([circuit]).to_qiskit(measure=True)
    assert program.assign_parameters(values[0]) == circuit.to_qiskit(measure=True)
    assert circuit.to_qasm().endswith(
        "bit[3] c;\nry(0.5) q[1];\nc[2] = measure q[1];\nreset q[1];\nc[0:1] = measure q;\n"
    )


def test_what_cannot_be_done_is_refused():
    circuit, rng = random_pair(0)[0], np.random.default_rng(0)
    with pytest.raises(InputError, match="cannot measure and reset"):
        Quimb().sample(circuit, 1, rng)
    for backend in Native(), Aer():
        with pytest.raises(InputError, match="Take shots"):
            backend.probabilities(circuit)
    with pytest.raises(InputError, match="cannot act on"):
        Native().sample(Circuit(1, [Gate("measure_reset", (1,))]), 1, rng)
