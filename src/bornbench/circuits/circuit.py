"""Quantum circuits, free of any library. Qubit i is bit i of a state's index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from bornbench.errors import InputError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_ELEMENTARY_GATES = 2**20


class Gate(NamedTuple):
    """An elementary gate, named as in OpenQASM. A CX lists its control first."""

    name: Literal["x", "ry", "cx"]
    qubits: tuple[int, ...]
    angles: tuple[float, ...] = ()


class MultiplexedRY(NamedTuple):
    """RY(angles[k]) on `target`, where k is the value of all the qubits below it."""

    target: int
    angles: np.ndarray

    @property
    def cx_count(self) -> int:
        return len(self.angles) if self.target else 0

    def elementary(self) -> Iterator[Gate]:
        """RY and CX in turn, with the controls in Gray-code order (Mottonen et al., 2004)."""
        size = len(self.angles)
        spectrum = _walsh_hadamard(self.angles) / size
        for step in range(size):
            yield Gate("ry", (self.target,), (float(spectrum[step ^ (step >> 1)]),))
            if self.target:
                changing = min(((step + 1) & ~step).bit_length(), self.target) - 1
                yield Gate("cx", (changing, self.target))


@dataclass(frozen=True, eq=False)
class Circuit:
    """Gates on `n` qubits that start at 0 and are all measured at the end."""

    n: int
    gates: Sequence[Gate | MultiplexedRY]

    @property
    def cx_count(self) -> int:
        return sum(
            gate.cx_count if isinstance(gate, MultiplexedRY) else gate.name == "cx"
            for gate in self.gates
        )

    def elementary(self) -> list[Gate]:
        if 2 * self.cx_count > MAX_ELEMENTARY_GATES:
            raise InputError(
                f"The circuit has {self.cx_count:,} CX gates, and at most "
                f"{MAX_ELEMENTARY_GATES // 2:,} are written out. Use backend=native."
            )
        gates: list[Gate] = []
        for gate in self.gates:
            gates.extend(gate.elementary() if isinstance(gate, MultiplexedRY) else [gate])
        return gates

    def to_qiskit(self) -> QuantumCircuit:
        """Without measurements."""
        from qiskit import QuantumCircuit

        circuit = QuantumCircuit(self.n)
        for name, qubits, angles in self.elementary():
            getattr(circuit, name)(*angles, *qubits)
        return circuit

    def to_qasm(self) -> str:
        """OpenQASM 3, with qubit i measured into bit i."""
        lines = ["OPENQASM 3.0", 'include "stdgates.inc"', f"qubit[{self.n}] q", f"bit[{self.n}] c"]
        for name, qubits, angles in self.elementary():
            arguments = "".join(f"({float(angle)!r})" for angle in angles)
            lines.append(f"{name}{arguments} {', '.join(f'q[{qubit}]' for qubit in qubits)}")
        return ";\n".join([*lines, "c = measure q", ""])


def _walsh_hadamard(values: np.ndarray) -> np.ndarray:
    for _ in range(len(values).bit_length() - 1):
        values = np.concatenate([values[::2] + values[1::2], values[::2] - values[1::2]])
    return values
