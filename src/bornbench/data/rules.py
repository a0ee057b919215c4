"""Uniform draws from the strings that obey a rule (Gili et al., arXiv:2201.08770)."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import require_at_least, require_between
from bornbench.formats.samples import require_size
from bornbench.streams import stream

_FEWEST_ROWS, _MOST_ROWS = 100, 10_000


class Rule(ABC):
    """A source of bitstrings that inherits from this gets `validity` and `coverage`."""

    @property
    @abstractmethod
    def valid_strings(self) -> int:
        """How many strings obey the rule."""

    @abstractmethod
    def obeyed_by(self, rows: np.ndarray) -> np.ndarray:
        """For each row of 0/1, whether it is valid."""


@dataclass(frozen=True)
class _UniformOnRule(Rule):
    n: int = 16
    seed: int = 0
    rows: int | None = None

    def __post_init__(self) -> None:
        require_at_least(2, n=self.n)
        if self.rows is not None:
            require_at_least(1, rows=self.rows)
        require_size(self.rows or _MOST_ROWS, self.n)

    def load(self) -> Bits:
        count = self.rows or max(_FEWEST_ROWS, min(self.valid_strings // 2, _MOST_ROWS))
        return Bits.of(self._draw(count, stream(self.seed, "data")))

    @abstractmethod
    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray: ...


@dataclass(frozen=True)
class Cardinality(_UniformOnRule):
    """Strings with a fixed number of ones.

    Args:
        n: Bits a row.
        seed: Fixes the rows.
        rows: By default half as many as there are valid strings, from 100 to 10,000.
        weight: The number of ones: by default n // 2.
    """

    weight: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(1, self.n - 1, weight=self._ones)

    @property
    def _ones(self) -> int:
        return self.n // 2 if self.weight is None else self.weight

    @property
    def valid_strings(self) -> int:
        return math.comb(self.n, self._ones)

    def obeyed_by(self, rows: np.ndarray) -> np.ndarray:
        return rows.sum(axis=1) == self._ones

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows = np.tile(np.arange(self.n) < self._ones, (count, 1))
        return rng.permuted(rows, axis=1, out=rows)


@dataclass(frozen=True)
class Parity(_UniformOnRule):
    """Strings with an even number of ones. Any n - 1 of their bits are fair and independent.

    Args:
        n: Bits a row.
        seed: Fixes the rows.
        rows: By default half as many as there are valid strings, from 100 to 10,000.
    """

    @property
    def valid_strings(self) -> int:
        return 1 << (self.n - 1)

    def obeyed_by(self, rows: np.ndarray) -> np.ndarray:
        return rows.sum(axis=1) % 2 == 0

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows = rng.integers(0, 2, (count, self.n), np.uint8)
        rows[:, -1] = np.bitwise_xor.reduce(rows[:, :-1], axis=1)
        return rows
