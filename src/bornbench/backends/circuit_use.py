"""The record of which circuits a run took shots of, from which a device's cost follows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class CircuitLike(Protocol):
    """Our `Circuit`, or any other whose `n` qubits are measured after its last gate."""

    @property
    def n(self) -> int: ...

    def to_qiskit(self) -> QuantumCircuit: ...


class GateCounts(NamedTuple):
    """The size of a circuit where all pairs of qubits are connected.

    Args:
        n: Its qubits.
        two_qubit_gates: A CX or a ZZ rotation counts as one.
        depth: The layers of two-qubit gates on its longest path.
        one_qubit_gates: A run of them on one qubit counts as one.
        resets: The measurements, each with a reset, before the last readout.
        reset_depth: Those on its longest path.
    """

    n: int
    two_qubit_gates: int
    depth: int
    one_qubit_gates: int = 0
    resets: int = 0
    reset_depth: int = 0


@dataclass(frozen=True, eq=False)
class CircuitUse:
    """Shots that a run took of circuits of one shape.

    Args:
        circuit: One of typical length. A function that makes it is called only when it is costed,
            outside the timings. One too large to write out is given by its `GateCounts`.
        shots: Over all the bindings, with those that were rejected or burnt in.
        bindings: How many distinct circuits (angles, start states) the shots were spread over.
        stage: `setup` for training and pilot runs, which are shown apart from sampling.
        read_from: Where shots are draws, the qubit of each variable. By default its own number.
        flipped: A draw then has 1 where the qubit reads 0.
    """

    circuit: CircuitLike | GateCounts | Callable[[], CircuitLike | GateCounts]
    shots: int
    bindings: int = 1
    stage: Literal["setup", "sampling"] = "sampling"
    read_from: Mapping[int, int] | None = None
    flipped: bool = False

    def made(self) -> CircuitLike | GateCounts:
        """The circuit, made now if it was given as a function."""
        return self.circuit() if callable(self.circuit) else self.circuit

    def as_setup(self, share: float) -> CircuitUse:
        """That share of this use, spent in set-up."""
        shots, bindings = round(self.shots * share), round(self.bindings * share)
        return replace(self, shots=shots, bindings=bindings, stage="setup")
