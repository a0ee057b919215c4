"""Layers of RY gates with CX gates between them, and the ways to place the CX gates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bornbench.circuits.circuit import Circuit, Gate
from bornbench.errors import InputError, require_between
from bornbench.mrf.model import MRF

MAX_DEPTH = 1000


@dataclass(frozen=True)
class Layers:
    """`depth` layers of RY on all `n` qubits, with the CX `pairs` between one and the next.

    A pair is (control, target). Angles come layer by layer.
    """

    n: int
    depth: int
    pairs: tuple[tuple[int, int], ...]

    def __post_init__(self) -> None:
        for pair in self.pairs:
            if len(pair) != 2 or pair[0] == pair[1] or not 0 <= min(pair) <= max(pair) < self.n:
                raise InputError(
                    f"A CX needs two different qubits from 0 to {self.n - 1}, not {pair}. "
                    "Correct the ansatz's pairs."
                )

    @property
    def n_params(self) -> int:
        return self.n * self.depth

    def circuit(self, angles: ArrayLike) -> Circuit:
        entangler = [Gate("cx", pair) for pair in self.pairs]
        gates: list[Gate] = []
        for layer in np.reshape(angles, (self.depth, self.n)).tolist():
            gates += entangler if gates else []
            gates += [Gate("ry", (qubit,), (angle,)) for qubit, angle in enumerate(layer)]
        return Circuit(self.n, gates)


@dataclass(frozen=True, kw_only=True)
class Ansatz(ABC):
    """Layers of RY gates with CX gates between them. Subclass it, and define `pairs`.

    Args:
        depth: The number of layers of RY gates.
    """

    depth: int = 3

    def __post_init__(self) -> None:
        require_between(1, MAX_DEPTH, depth=self.depth)

    @abstractmethod
    def pairs(self, model: MRF, rng: np.random.Generator) -> ArrayLike:
        """The (control, target) of each CX between two layers, in the order they act."""

    def layers(self, model: MRF, rng: np.random.Generator) -> Layers:
        pairs = np.asarray(self.pairs(model, rng), dtype=np.int64).tolist()
        return Layers(model.n, self.depth, tuple(map(tuple, pairs)))


class Linear(Ansatz):
    """A CX from each qubit to the next. `depth` is as in `Ansatz`."""

    def pairs(self, model: MRF, rng: np.random.Generator) -> ArrayLike:
        return [(qubit, qubit + 1) for qubit in range(model.n - 1)]


class Clique(Ansatz):
    """A CX on each edge of the model's graph. `depth` is as in `Ansatz`."""

    def pairs(self, model: MRF, rng: np.random.Generator) -> ArrayLike:
        return model.edges


class Full(Ansatz):
    """A CX on every pair of qubits. `depth` is as in `Ansatz`."""

    def pairs(self, model: MRF, rng: np.random.Generator) -> ArrayLike:
        return np.column_stack(np.triu_indices(model.n, 1))


class Random(Ansatz):
    """The control for `Clique`: as many gates, on pairs that ignore the graph."""

    def pairs(self, model: MRF, rng: np.random.Generator) -> ArrayLike:
        every = np.asarray(Full().pairs(model, rng))
        return every[np.sort(rng.choice(len(every), len(model.edges), replace=False))]
