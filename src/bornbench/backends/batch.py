"""Circuits that differ only in their angles, which a device compiles once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import TYPE_CHECKING

import numpy as np

from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate, MultiplexedRY, qiskit_circuit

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

    @property
    def n_bits(self) -> int:
        """The columns of a shot: one for each qubit, then one for each `measure_reset`."""
        return self.circuits[0].n_bits

    def __len__(self) -> int:
        return len(self.circuits)

    def __iter__(self) -> Iterator[Circuit]:
        return iter(self.circuits)

    def to_qiskit(self, *, measure: bool = False) -> tuple[QuantumCircuit, np.ndarray]:
        """The circuit with a parameter for each rotation, and their values.

        `values[k]` binds circuit k. With `measure`, which adds the final measurements, the two are
        a SamplerV2 pub.
        """
        from qiskit.circuit import ParameterVector

        written = [circuit.elementary() for circuit in self]
        values = np.array([[a for gate in gates for a in gate.angles] for gates in written], float)
        symbols = iter(ParameterVector("theta", values.shape[1]))
        gates = (g._replace(angles=tuple(islice(symbols, len(g.angles)))) for g in written[0])
        return qiskit_circuit(self.circuits[0], gates, measure), values


@dataclass(frozen=True)
class Structure:
    """A circuit as a key, equal to that of any other that differs only in its angles."""

    key: Hashable
    circuit: Circuit = field(compare=False)

    @classmethod
    def of(cls, circuit: Circuit) -> Structure:
        return cls((circuit.n, *map(_without_angles, circuit.gates)), circuit)


def batches(circuits: Iterable[Circuit], size: Callable[[int], int]) -> Iterator[CircuitBatch]:
    """Runs of circuits of one structure, with up to `size(n)` in a batch of n qubits."""
    for structure, run in groupby(circuits, Structure.of):
        while batch := list(islice(run, size(structure.circuit.n))):
            yield CircuitBatch(batch)


def _without_angles(gate: Gate | MultiplexedRY | DiagonalLayer) -> Hashable:
    if isinstance(gate, DiagonalLayer):
        return gate.subsets.shape, gate.subsets.tobytes()
    return gate[:-1]
