"""What the classical models with an exact likelihood share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bornbench.categorical import bits_of
from bornbench.data.bits import Bits, deal
from bornbench.generators.base import Trained

MAX_ENUMERATED_BITS = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class Tractable(Trained):
    """A model with an exact likelihood at any width. A narrow one is scored without drawing."""

    @property
    @abstractmethod
    def n(self) -> int:
        """The width of a row."""

    @abstractmethod
    def log_probability(self, rows: np.ndarray) -> np.ndarray:
        """Exact, in nats."""

    def distribution(self) -> np.ndarray | None:
        return self._enumerated if self.n <= MAX_ENUMERATED_BITS else None

    @cached_property
    def _enumerated(self) -> np.ndarray:
        table = np.exp(self.log_probability(bits_of(np.arange(2**self.n), self.n)))
        return table / table.sum()  # single precision leaves the sum a little off


def mean_loss(logs: np.ndarray, shots: Bits) -> float:
    """The negative log-likelihood a shot, from the log probability of each row."""
    return -float(np.average(logs, weights=shots.counts))


def at_most(shots: Bits, rows: int, rng: np.random.Generator) -> Bits:
    """The distinct rows, or if they are more than `rows`, so many shots picked at random."""
    shots = shots.distinct()
    if len(shots.rows) <= rows:
        return shots
    return Bits.counted(shots.rows, deal(shots.counts, rows, rng))
