"""Quantum circuits, free of any library. Qubit i is bit i of a state's index."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bornbench.errors import InputError
from bornbench.kernels.vectors import aligned_zeros
from bornbench.walsh import walsh_hadamard, walsh_hadamard_in_place

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_WRITTEN_CX = 2**20
ONLY_SHOTS = "A circuit that measures mid-way has no one final state. Take shots of it."


class Gate(NamedTuple):
    """An elementary gate, named as in OpenQASM. A CX lists its control first.

    `measure_reset` reads its qubit into the next spare bit of the shot, and sets it to 0.
    """

    name: Literal["x", "h", "ry", "rz", "cx", "measure_reset"]
    qubits: tuple[int, ...]
    angles: tuple[float, ...] = ()

    def matrix(self) -> tuple[complex, ...]:
        """What it does to its last qubit, row by row. Only an RZ has entries that are not real."""
        if self.name in ("x", "cx"):
            return 0.0, 1.0, 1.0, 0.0
        if self.name == "h":
            return 0.5**0.5, 0.5**0.5, 0.5**0.5, -(0.5**0.5)
        if self.name == "measure_reset":
            raise InputError(ONLY_SHOTS)
        if self.name not in ("ry", "rz"):
            raise InputError(f"There is no gate {self.name!r}. Use x, h, ry, rz or cx.")
        cos, sin = math.cos(self.angles[0] / 2), math.sin(self.angles[0] / 2)
        if self.name == "ry":
            return cos, -sin, sin, cos
        return complex(cos, -sin), 0.0, 0.0, complex(cos, sin)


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
        spectrum = walsh_hadamard(self.angles) / size
        for step in range(size):
            yield Gate("ry", (self.target,), (float(spectrum[step ^ (step >> 1)]),))
            if self.target:
                changing = min(((step + 1) & ~step).bit_length(), self.target) - 1
                yield Gate("cx", (changing, self.target))


@dataclass(frozen=True, eq=False)
class DiagonalLayer:
    """exp(i sum of angles[s] Z_s), where Z_s is the product of Z over the qubits `subsets[s]`.

    A row of `subsets` lists its qubits in rising order and is filled out with -1.
    """

    subsets: np.ndarray
    angles: np.ndarray

    def __post_init__(self) -> None:
        if self.subsets.ndim != 2 or self.angles.shape != self.subsets.shape[:1]:
            raise InputError("A diagonal layer needs a row of qubits for each angle.")
        earlier, later = self.subsets[:, :-1], self.subsets[:, 1:]
        if ((later >= 0) & ((earlier < 0) | (earlier >= later))).any():
            raise InputError("Each subset must list distinct qubits in rising order, then any -1.")

    @classmethod
    def from_subsets(cls, subsets: Sequence[Sequence[int]], angles: ArrayLike) -> DiagonalLayer:
        width = max(map(len, subsets), default=0)
        rows = [sorted(subset) + [-1] * (width - len(subset)) for subset in subsets]
        table = np.array(rows, dtype=np.int64).reshape(len(rows), width)
        return cls(table, np.asarray(angles, dtype=np.float64))

    @property
    def cx_count(self) -> int:
        rungs = self.subsets[:, 1:] >= 0
        shared = np.logical_and.accumulate(self.subsets[1:] == self.subsets[:-1], axis=1)
        return 2 * int(rungs.sum() - (rungs[1:] & shared[:, 1:]).sum())

    def phases(self, n: int) -> np.ndarray:
        """The angle by which each of the 2^n amplitudes turns."""
        if self.subsets.max(initial=-1) >= n:
            raise InputError(f"There is no qubit {self.subsets.max()} in a circuit of {n}.")
        masks = np.append(1 << np.arange(n), 0)[self.subsets] @ np.ones(self.subsets.shape[1], int)
        spectrum = aligned_zeros(2**n, np.float64)
        np.add.at(spectrum, masks, self.angles)
        return walsh_hadamard_in_place(spectrum)

    def elementary(self) -> Iterator[Gate]:
        """A ladder of CX gathers each subset's parity for an RZ. Neighbours share rungs."""
        ladder: list[Gate] = []
        for row, angle in zip(self.subsets.tolist(), self.angles.tolist(), strict=True):
            qubits = [qubit for qubit in row if qubit >= 0]
            wanted = [Gate("cx", pair) for pair in pairwise(qubits)]
            while ladder != wanted[: len(ladder)]:
                yield ladder.pop()
            yield from wanted[len(ladder) :]
            ladder = wanted
            if qubits:
                yield Gate("rz", (qubits[-1],), (-2 * angle,))
        yield from reversed(ladder)


@dataclass(frozen=True, eq=False)
class Circuit:
    """Gates on `n` qubits that start at 0 and are all measured at the end.

    Bit i of a shot is qubit i at the end. After those comes a bit for each `measure_reset`.
    """

    n: int
    gates: Sequence[Gate | MultiplexedRY | DiagonalLayer]

    @cached_property
    def resets(self) -> tuple[int, ...]:
        """The qubit of each `measure_reset`, in order."""
        gates = (gate for gate in self.gates if isinstance(gate, Gate))
        return tuple(gate.qubits[0] for gate in gates if gate.name == "measure_reset")

    @property
    def n_bits(self) -> int:
        """The columns of a shot."""
        return self.n + len(self.resets)

    @property
    def cx_count(self) -> int:
        return sum(
            gate.name == "cx" if isinstance(gate, Gate) else gate.cx_count for gate in self.gates
        )

    def require_gate(self, gate: Gate) -> None:
        """Refuse a gate whose qubits do not exist, or are not distinct."""
        name, qubits, _ = gate
        first, last = qubits[0], qubits[-1]
        if not (0 <= first < self.n and 0 <= last < self.n) or (first != last) != (name == "cx"):
            raise InputError(f"{name} cannot act on qubits {qubits} of a circuit of {self.n}.")

    def elementary(self) -> list[Gate]:
        require_writable(self.cx_count)
        gates: list[Gate] = []
        for gate in self.gates:
            gates.extend([gate] if isinstance(gate, Gate) else gate.elementary())
        return gates

    def to_qiskit(self, *, measure: bool = False) -> QuantumCircuit:
        """With the final measurements only if `measure`. The one register, c, holds a shot."""
        return qiskit_circuit(self, self.elementary(), measure)

    def to_qasm(self) -> str:
        """OpenQASM 3, with qubit i measured into bit i."""
        lines = ["OPENQASM 3.0", 'include "stdgates.inc"', f"qubit[{self.n}] q"]
        lines.append(f"bit[{self.n_bits}] c")
        spare_bits = count(self.n)
        for name, qubits, angles in self.elementary():
            if name == "measure_reset":
                lines.append(f"c[{next(spare_bits)}] = measure q[{qubits[0]}]")
            arguments = "".join(f"({float(angle)!r})" for angle in angles)
            operands = ", ".join(f"q[{qubit}]" for qubit in qubits)
            lines.append(f"{name.removeprefix('measure_')}{arguments} {operands}")
        final = f"c[0:{self.n - 1}]" if self.resets else "c"
        return ";\n".join([*lines, f"{final} = measure q", ""])


def qiskit_circuit(like: Circuit, gates: Iterable[Gate], measure: bool) -> QuantumCircuit:
    """These gates, whose angles may be Qiskit's parameters, on the qubits and bits of `like`."""
    from qiskit import QuantumCircuit

    program = QuantumCircuit(like.n, like.n_bits if measure or like.resets else 0)
    spare_bits = count(like.n)
    for name, qubits, angles in gates:
        if name == "measure_reset":
            program.measure(*qubits, next(spare_bits))
            program.reset(*qubits)
        else:
            getattr(program, name)(*angles, *qubits)
    if measure:
        program.measure(range(like.n), range(like.n))
    return program


def require_writable(cx_count: int) -> None:
    """Refuse a circuit that is too long to write out gate by gate."""
    if cx_count > MAX_WRITTEN_CX:
        raise InputError(
            f"The circuit has {cx_count:,} CX gates, and at most {MAX_WRITTEN_CX:,} are written "
            "out. Use backend=native."
        )
