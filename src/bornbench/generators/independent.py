"""The control that knows each bit's frequency and nothing of their correlations."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import require_positive
from bornbench.generators.base import Reusable, Trained
from bornbench.generators.saved import read_arrays

_RAREST = 2.0**-53  # any closer, and a frequency would round to 1


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedIndependent(Trained):
    """Bits that are each 1 with their own frequency."""

    frequencies: np.ndarray

    @classmethod
    def load(cls, path: str | Path) -> "TrainedIndependent":
        return cls(**read_arrays(path, "frequencies"))

    @property
    def n_params(self) -> int:
        return len(self.frequencies)

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        return {"model.npz": {"frequencies": self.frequencies}}

    def parities(self, masks: np.ndarray, repeats: int, rng: np.random.Generator) -> np.ndarray:
        exact = np.ones(len(masks))
        which, bits = np.nonzero(masks)
        np.multiply.at(exact, which, 1 - 2 * self.frequencies[bits])
        return np.broadcast_to(exact, (repeats, len(masks)))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return (rng.random((count, self.n_params)) < self.frequencies).view(np.uint8)

    def log_probability(self, rows: np.ndarray) -> np.ndarray:
        zeros = np.log1p(-self.frequencies)
        return np.einsum("ki,i->k", rows, np.log(self.frequencies) - zeros) + zeros.sum()


@dataclass(frozen=True, kw_only=True)
class Independent(Reusable):
    """The control that knows each bit's frequency and none of their correlations.

    Args:
        smoothing: Shots added to each value of each bit, so that no row is impossible.
    """

    smoothing: float = 0.5

    def __post_init__(self) -> None:
        require_positive(smoothing=self.smoothing)

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedIndependent:
        ones = train.means * train.total + self.smoothing
        frequencies = ones / (train.total / 2 + self.smoothing) / 2
        return TrainedIndependent(frequencies=frequencies.clip(_RAREST, 1 - _RAREST))
