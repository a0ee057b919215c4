"""What every back end is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from typing import ClassVar

import numpy as np

from bornbench.categorical import indices_of
from bornbench.circuits.circuit import Circuit, require_writable
from bornbench.errors import InputError, require_at_least

MAX_DISTRIBUTION_QUBITS = 28
MAX_MPS_QUBITS = 1000

# (shots, generator) -> uint8 array with a row for each shot and a column for each qubit
Shoot = Callable[[int, np.random.Generator], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Backend(ABC):
    """Runs circuits. One that fails raises; none falls back to another."""

    max_qubits: ClassVar[int]
    max_shots: ClassVar[int] = 10**9
    max_exact_qubits: ClassVar[int] = MAX_DISTRIBUTION_QUBITS  # 0 where there are only shots
    is_simulator: ClassVar[bool] = True  # False for a device, whose speed is then its own

    @abstractmethod
    def probabilities(self, circuit: Circuit) -> np.ndarray:
        """Of every outcome, with qubit i as bit i of the index."""

    @abstractmethod
    def prepare(self, circuit: Circuit) -> Shoot:
        """Do what all shots of this circuit share, and return the function that takes them."""

    def sample(self, circuit: Circuit, shots: int, rng: np.random.Generator) -> np.ndarray:
        self.require_shots(shots)
        return self.prepare(circuit)(shots, rng)

    def distributions(
        self, circuits: Iterable[Circuit], shots: int | None, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Each circuit's 2^n probabilities, or their frequencies in so many shots, in order.

        A back end may read some circuits ahead, to run them as a batch.
        """
        for circuit in circuits:
            self.require_distribution(circuit.n, shots)
            if shots is None:
                yield self.probabilities(circuit)
            else:
                yield frequencies_of(self.sample(circuit, shots, rng))

    def warm_up(self) -> None:
        """Load whatever the first circuit would, so that it stays out of the timings."""
        self.sample(Circuit(1, []), 1, np.random.default_rng(0))

    def require_qubits(self, n: int) -> None:
        if n > self.max_qubits:
            raise InputError(
                f"{type(self).__name__} runs up to {self.max_qubits} qubits, not {n}. "
                "Use a smaller model or another back end."
            )

    def require_shots(self, shots: int) -> None:
        require_at_least(1, shots=shots)
        if shots > self.max_shots:
            raise InputError(
                f"{type(self).__name__} takes up to {self.max_shots:,} shots of a circuit, not "
                f"{shots:,}. Ask for fewer shots or draws."
            )

    def require_gates(self, cx_count: int, rotations: int = 0) -> None:
        """Refuse a circuit of so many CX and RY or RZ gates, if that is too many here."""
        require_writable(cx_count)

    def require_budget(self, circuit: Circuit, counts: Mapping[int | None, int]) -> None:
        """Refuse `counts[shots]` runs of circuits like this one, if they would cost too much."""
        return None

    def require_distribution(self, n: int, shots: int | None) -> None:
        """Refuse what `distributions` cannot give: exact if `shots` is None, else frequencies."""
        self.require_qubits(n)
        if n > MAX_DISTRIBUTION_QUBITS:
            raise InputError(
                f"A whole distribution is held for up to {MAX_DISTRIBUTION_QUBITS} qubits, "
                f"not {n}. Use a smaller model."
            )
        if shots is not None:
            self.require_shots(shots)
        elif n > self.max_exact_qubits:
            limit = f" past {self.max_exact_qubits} qubits" if self.max_exact_qubits else ""
            raise InputError(
                f"{type(self).__name__} gives no exact probabilities{limit}, only shots. "
                "Set a number of shots, or use backend=native."
            )


@dataclass(frozen=True, kw_only=True)
class LocalMps(Backend):
    """A simulator that holds an MPS. Exact, unless `max_bond` asks for truncation."""

    max_bond: int | None = None

    max_qubits: ClassVar[int] = MAX_MPS_QUBITS
    max_exact_qubits: ClassVar[int] = 24

    def __post_init__(self) -> None:
        if self.max_bond is not None:
            require_at_least(1, max_bond=self.max_bond)


def batches(circuits: Iterable[Circuit], size: Callable[[int], int]) -> Iterator[list[Circuit]]:
    """Runs of up to `size(n)` circuits, each of n qubits."""
    for n, run in groupby(circuits, lambda circuit: circuit.n):
        while batch := list(islice(run, size(n))):
            yield batch


def frequencies_of(bits: np.ndarray) -> np.ndarray:
    """The share of the shots that each of the 2^n outcomes got."""
    shots, n = bits.shape
    return np.bincount(indices_of(bits), minlength=2**n) / shots


def shots_from_counts(counts: Mapping[str, int], rng: np.random.Generator) -> np.ndarray:
    """From bitstrings with qubit 0 on the right. Counts have no order, so they get a random one."""
    outcomes = sorted(counts)
    characters = np.frombuffer("".join(outcomes).encode(), np.uint8).reshape(len(outcomes), -1)
    rows = np.repeat(np.arange(len(outcomes)), [counts[outcome] for outcome in outcomes])
    return characters[rng.permutation(rows), ::-1] - np.uint8(ord("0"))
