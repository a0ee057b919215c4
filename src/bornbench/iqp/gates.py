"""Which gates exp(i theta_s Z_s) an IQP circuit has."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate
from bornbench.dataset import Dataset
from bornbench.errors import InputError, require_at_least

MAX_GATES = 2**24
MAX_QUBITS = 2**14


@dataclass(frozen=True, eq=False)
class GateSet:
    """The gates of an IQP circuit. The class methods order them by weight, then lexicographically.

    Args:
        n: Qubits.
        subsets: A row for each gate: its qubits in rising order, filled out with -1.
    """

    n: int
    subsets: np.ndarray

    def __post_init__(self) -> None:
        _require_size(self.n, len(self.subsets))
        DiagonalLayer(self.subsets, np.zeros(len(self.subsets)))
        if self.subsets.max(initial=-1) >= self.n:
            raise InputError(f"There is no qubit {self.subsets.max()} in a circuit of {self.n}.")

    @classmethod
    def of(cls, n: int, subsets: Iterable[Sequence[int]]) -> GateSet:
        """These gates, in the canonical order and with repeats dropped."""
        distinct = {tuple(sorted(subset)) for subset in subsets}
        rows = sorted(distinct, key=lambda row: (len(row), row))
        if any(row and row[0] < 0 for row in rows):
            raise InputError("Qubits are numbered from 0.")
        return cls(n, DiagonalLayer.from_subsets(rows, np.zeros(len(rows))).subsets)

    @classmethod
    def up_to_weight(cls, n: int, max_weight: int, *, empty: bool = False) -> GateSet:
        """All of them. `empty` puts first the gate on no qubits, which is a global phase."""
        require_at_least(1, max_weight=max_weight)
        width = min(n, max_weight)
        _require_size(n, count_up_to_weight(n, width))
        levels = [np.full((1, width), -1, dtype=np.int32)]
        for column in range(width):
            last = levels[-1][:, max(column - 1, 0)]
            children = n - 1 - last
            level = np.repeat(levels[-1], children, axis=0)
            level[:, column] = np.arange(len(level)) + np.repeat(n - np.cumsum(children), children)
            levels.append(level)
        return cls(n, np.concatenate(levels if empty else levels[1:]))

    @classmethod
    def random(cls, n: int, count: int, max_weight: int, rng: np.random.Generator) -> GateSet:
        """`count` distinct gates, drawn uniformly from all those up to `max_weight`."""
        require_at_least(1, count=count, max_weight=max_weight)
        _require_size(n, count)
        width = min(n, max_weight)
        available = count_up_to_weight(n, width)
        if count > available:
            raise InputError(
                f"{n} qubits have only {available:,} gates of weight up to {max_weight}, "
                f"not {count:,}. Ask for fewer, or raise max_weight."
            )
        if available <= min(MAX_GATES, 16 * count):
            chosen = np.sort(rng.choice(available, count, replace=False))
            return cls(n, cls.up_to_weight(n, width).subsets[chosen])
        shares = [math.comb(n, weight) / available for weight in range(1, width + 1)]
        found: set[tuple[int, ...]] = set()
        while len(found) < count:
            for weight in 1 + rng.choice(width, count - len(found), p=shares):
                found.add(tuple(sorted(rng.choice(n, weight, replace=False).tolist())))
        return cls.of(n, found)

    @classmethod
    def on_edges(cls, n: int, edges: Iterable[Sequence[int]]) -> GateSet:
        """A gate on each qubit and one on each edge."""
        return cls.of(n, [*((qubit,) for qubit in range(n)), *edges])

    def __len__(self) -> int:
        return len(self.subsets)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.count_nonzero(self.subsets >= 0, axis=1)

    @cached_property
    def most_on_a_qubit(self) -> int:
        return int(np.bincount(self.subsets[self.subsets >= 0]).max(initial=1))

    @cached_property
    def masks(self) -> np.ndarray:
        """Each gate as an integer whose bit i is qubit i."""
        if self.n > 62:
            raise InputError(f"Masks hold up to 62 qubits, not {self.n}. Use subsets.")
        return np.append(1 << np.arange(self.n), 0)[self.subsets].sum(axis=1)

    def checked(self, angles: ArrayLike) -> np.ndarray:
        given = np.asarray(angles, dtype=np.float64)
        if given.shape != (len(self),):
            raise InputError(f"{len(self):,} gates need as many angles, not shape {given.shape}.")
        return given

    def checked_masks(self, masks: ArrayLike) -> np.ndarray:
        given = np.ascontiguousarray(masks)
        if given.shape[1:] != (self.n,) or given.min(initial=0) < 0 or given.max(initial=0) > 1:
            raise InputError(f"Each mask must be a row of {self.n} zeros and ones.")
        return given.astype(np.uint8, copy=False)

    def require_data(self, data: Dataset) -> None:
        if data.n != self.n:
            raise InputError(f"The data has {data.n} bits, but the circuit has {self.n} qubits.")
        require_at_least(2, shots=data.total)

    def circuit(self, angles: ArrayLike) -> Circuit:
        """For any back end. The gates commute, so they are sorted to share their CX ladders."""
        order = np.lexsort(self.subsets.T[::-1]) if self.subsets.size else slice(None)
        layer = DiagonalLayer(self.subsets[order], self.checked(angles)[order])
        hadamards = [Gate("h", (qubit,)) for qubit in range(self.n)]
        return Circuit(self.n, [*hadamards, layer, *hadamards])


def count_up_to_weight(n: int, max_weight: int) -> int:
    """The number of gates on 1 to `max_weight` of n qubits."""
    return sum(math.comb(n, weight) for weight in range(1, min(n, max_weight) + 1))


def _require_size(n: int, count: int) -> None:
    if not 1 <= n <= MAX_QUBITS:
        raise InputError(f"An IQP circuit has from 1 to {MAX_QUBITS:,} qubits, not {n:,}.")
    if count > MAX_GATES:
        raise InputError(
            f"That is more than {MAX_GATES:,} gates on {n:,} qubits. Lower max_weight, or choose "
            "random gates."
        )
