"""Circuits that differ only in their angles, which a device compiles once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import TYPE_CHECKING

import numpy as np

from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate, MultiplexedRY

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True, eq=False)
class CircuitBatch:
    """One parameterised circuit at several sets of angles. Iterating gives the bound circuits."""

    circuits: Sequence[Circuit]

    @property
    def n(self) -> int:
        """The number of qubits."""
        return self.circuits[0].n

    def __len__(self) -> int:
        return len(self.circuits)

    def __iter__(self) -> Iterator[Circuit]:
        return iter(self.circuits)

    def to_qiskit(self) -> tuple[QuantumCircuit, np.ndarray]:
        """The circuit with a parameter for each rotation and no measurements, and their values.

        `values[k]` binds circuit k, so with measurements added the two are a SamplerV2 pub.
        """
        from qiskit import QuantumCircuit
        from qiskit.circuit import ParameterVector

        written = [circuit.elementary() for circuit in self]
        values = np.array([[a for gate in gates for a in gate.angles] for gates in written], float)
        program, symbols = QuantumCircuit(self.n), iter(ParameterVector("theta", values.shape[1]))
        for name, qubits, angles in written[0]:
            getattr(program, name)(*islice(symbols, len(angles)), *qubits)
        return program, values


def batches(circuits: Iterable[Circuit], size: Callable[[int], int]) -> Iterator[CircuitBatch]:
    """Runs of circuits of one structure, with up to `size(n)` in a batch of n qubits."""
    for (n, _), run in groupby(circuits, lambda circuit: (circuit.n, _structure(circuit))):
        while batch := list(islice(run, size(n))):
            yield CircuitBatch(batch)


def _structure(circuit: Circuit) -> list[Hashable]:
    return [_without_angles(gate) for gate in circuit.gates]


def _without_angles(gate: Gate | MultiplexedRY | DiagonalLayer) -> Hashable:
    if isinstance(gate, DiagonalLayer):
        return gate.subsets.shape, gate.subsets.tobytes()
    return gate[:-1]
