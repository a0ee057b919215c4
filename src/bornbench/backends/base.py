"""What every back end is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench.circuits.circuit import Circuit
from bornbench.errors import InputError

# (shots, generator) -> uint8 array with a row for each shot and a column for each qubit
Shoot = Callable[[int, np.random.Generator], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Backend(ABC):
    """Runs circuits. One that fails raises; none falls back to another."""

    max_qubits: ClassVar[int]

    @abstractmethod
    def probabilities(self, circuit: Circuit) -> np.ndarray:
        """Of every outcome, with qubit i as bit i of the index."""

    @abstractmethod
    def prepare(self, circuit: Circuit) -> Shoot:
        """Do what all shots of this circuit share, and return the function that takes them."""

    def sample(self, circuit: Circuit, shots: int, rng: np.random.Generator) -> np.ndarray:
        return self.prepare(circuit)(shots, rng)

    def warm_up(self) -> None:
        """Load whatever the first circuit would, so that it stays out of the timings."""
        self.sample(Circuit(1, []), 1, np.random.default_rng(0))

    def require_qubits(self, n: int) -> None:
        if n > self.max_qubits:
            raise InputError(
                f"{type(self).__name__} runs up to {self.max_qubits} qubits, not {n}. "
                "Use a smaller model or another back end."
            )


def bits_of(indices: np.ndarray, n: int) -> np.ndarray:
    octets = indices.astype("<u8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(octets, axis=1, count=n, bitorder="little")


def shots_from_counts(counts: Mapping[str, int], rng: np.random.Generator) -> np.ndarray:
    """From bitstrings with qubit 0 on the right. Counts have no order, so they get a random one."""
    outcomes = sorted(counts)
    characters = np.frombuffer("".join(outcomes).encode(), np.uint8).reshape(len(outcomes), -1)
    rows = np.repeat(np.arange(len(outcomes)), [counts[outcome] for outcome in outcomes])
    return characters[rng.permutation(rows), ::-1] - np.uint8(ord("0"))
