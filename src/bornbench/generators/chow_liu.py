"""The tree of pairwise dependences that fits best (Chow and Liu 1968)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_positive
from bornbench.generators.base import Reusable
from bornbench.generators.saved import read_arrays
from bornbench.generators.tractable import Tractable
from bornbench.metrics.cci import MAX_BITS, chow_liu_tree

SMOOTHINGS = (1.0, 0.3, 0.1, 0.01, 3.0, 10.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedChowLiu(Tractable):
    """Bits that each depend on one other.

    Attributes:
        edges: (n, 2) of parent and child, parents first. The root is its own parent.
        tables: p(child = b | parent = a) at [edge, a, b]. The root's two rows are equal.
    """

    edges: np.ndarray
    tables: np.ndarray

    @classmethod
    def load(cls, path: str | Path) -> "TrainedChowLiu":
        return cls(**read_arrays(path, "edges", "tables"))

    @property
    def n(self) -> int:
        return len(self.edges)

    @property
    def n_params(self) -> int:
        return 2 * self.n - 1

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        return {"model.npz": {"edges": self.edges, "tables": self.tables}}

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        columns = np.zeros((self.n, count), np.uint8)
        for (parent, child), table in zip(self.edges, self.tables, strict=True):
            columns[child] = rng.random(count) < table[columns[parent], 1]
        return np.ascontiguousarray(columns.T)

    def log_probability(self, rows: np.ndarray) -> np.ndarray:
        columns, logs = np.ascontiguousarray(rows.T, np.uint8), np.zeros(len(rows))
        for (parent, child), table in zip(self.edges, np.log(self.tables), strict=True):
            logs += table.take(2 * columns[parent] + columns[child])
        return logs


@dataclass(frozen=True, kw_only=True)
class ChowLiu(Reusable):
    """The spanning tree of most mutual information, with smoothed conditional frequencies.

    Args:
        smoothing: Shots added to each cell of each table: one, as in published figures. With
            None, validation chooses.
    """

    smoothing: float | None = 1.0

    def __post_init__(self) -> None:
        if self.smoothing is not None:
            require_positive(smoothing=self.smoothing)

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedChowLiu:
        if train.n > MAX_BITS:
            raise InputError(
                f"chow_liu takes up to {MAX_BITS:,} bits, not {train.n:,}. Keep fewer."
            )
        edges = np.r_[[[0, 0]], chow_liu_tree(train).edges]
        seen, held = _pair_counts(train, edges), _pair_counts(validation, edges)
        seen[0] = seen[0].sum(axis=0)

        def tables(smoothing: float) -> np.ndarray:
            return (seen + smoothing) / (seen + smoothing).sum(axis=2, keepdims=True)

        best = self.smoothing or max(SMOOTHINGS, key=lambda s: np.vdot(held, np.log(tables(s))))
        return TrainedChowLiu(edges=edges, tables=tables(best), metrics={"smoothing": best})


def _pair_counts(shots: Bits, edges: np.ndarray) -> np.ndarray:
    columns, weights = np.ascontiguousarray(shots.rows.T), shots.counts.astype(np.float64)
    counts = [np.bincount(2 * columns[a] + columns[b], weights, 4) for a, b in edges]
    return np.reshape(counts, (-1, 2, 2))
