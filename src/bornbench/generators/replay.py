"""The control that learns nothing and draws its training shots again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from bornbench.categorical import draw_indices
from bornbench.data.bits import Bits
from bornbench.generators.base import Reusable, Trained
from bornbench.generators.saved import read_arrays


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedReplay(Trained):
    """The distinct training rows, and how often each was seen."""

    shots: Bits

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(shots=Bits.of(*read_arrays(path, "stored_rows", "counts").values()))

    @property
    def n_params(self) -> int:
        """Each stored bit and count, or a table of all states if that is smaller."""
        return min(self.shots.rows.size + len(self.shots.counts), 2**self.shots.n - 1)

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        return {"model.npz": {"stored_rows": self.shots.rows, "counts": self.shots.counts}}

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.shots.rows[draw_indices(self.shots.counts, count, rng)]


@dataclass(frozen=True, kw_only=True)
class Replay(Reusable):
    """The control that draws training shots at random: what copying alone would score."""

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedReplay:
        return TrainedReplay(shots=train.distinct())
