"""Shots of random circuits, simulated exactly."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bornbench.backends.native import Native
from bornbench.circuits.circuit import Circuit, Gate
from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_at_least, require_between
from bornbench.formats.samples import require_size
from bornbench.iqp.gates import GateSet, count_up_to_weight
from bornbench.streams import stream

MAX_DEPTH = 10_000


@dataclass(frozen=True)
class _CircuitShots(ABC):
    n: int = 16
    seed: int = 0
    rows: int = 10_000

    def __post_init__(self) -> None:
        require_at_least(1, n=self.n, rows=self.rows)
        require_size(self.rows, self.n)
        if self.n > Native.max_qubits:
            raise InputError(
                f"A circuit is simulated for up to {Native.max_qubits} qubits, not {self.n}. "
                "Lower n."
            )

    @abstractmethod
    def circuit(self) -> Circuit: ...

    def load(self) -> Bits:
        return Bits.of(Native().sample(self.circuit(), self.rows, stream(self.seed, "data")))


@dataclass(frozen=True)
class IqpCircuit(_CircuitShots):
    """Distinct gates, drawn evenly from those up to `max_weight`, with normal angles.

    `gates` is by default 3n, or all if there are fewer. `angle_scale` is the standard deviation.
    """

    gates: int | None = None
    max_weight: int = 2
    angle_scale: float = math.pi / 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, max_weight=self.max_weight)
        require_at_least(0, angle_scale=self.angle_scale)
        if self.gates is not None and not 1 <= self.gates <= self._available:
            raise InputError(
                f"gates must be 1 to {self._available:,} for {self.n} qubits and a max_weight of "
                f"{self.max_weight}, not {self.gates}."
            )

    @property
    def _available(self) -> int:
        return count_up_to_weight(self.n, self.max_weight)

    def circuit(self) -> Circuit:
        rng = stream(self.seed, "iqp_circuit")
        count = self.gates or min(3 * self.n, self._available)
        gates = GateSet.random(self.n, count, self.max_weight, rng)
        return gates.circuit(rng.normal(0, self.angle_scale, count))


@dataclass(frozen=True)
class RandomCircuit(_CircuitShots):
    """Haar-random gates on every qubit, with `depth` layers of CX on random pairs between them."""

    depth: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(0, MAX_DEPTH, depth=self.depth)

    def circuit(self) -> Circuit:
        rng = stream(self.seed, "random_circuit")
        gates = self._turns(rng)
        for _ in range(self.depth):
            order = rng.permutation(self.n).tolist()
            gates += [Gate("cx", pair) for pair in zip(order[::2], order[1::2], strict=False)]
            gates += self._turns(rng)
        return Circuit(self.n, gates)

    def _turns(self, rng: np.random.Generator) -> list[Gate]:
        return [
            gate
            for qubit, (first, tilt, last) in enumerate(rng.uniform(-1, 1, (self.n, 3)).tolist())
            for gate in (
                Gate("rz", (qubit,), (math.pi * first,)),
                Gate("ry", (qubit,), (math.acos(tilt),)),
                Gate("rz", (qubit,), (math.pi * last,)),
            )
        ]
