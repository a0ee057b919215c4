"""The training rows' frequencies, smoothed by a kernel (Aitchison and Aitken 1976)."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import logsumexp, xlog1py, xlogy

from bornbench.categorical import indices_of
from bornbench.data.bits import Bits
from bornbench.errors import require_between
from bornbench.generators.base import Reusable
from bornbench.generators.independent import Independent, TrainedIndependent
from bornbench.generators.replay import TrainedReplay
from bornbench.generators.saved import read_arrays
from bornbench.generators.tractable import at_most, mean_loss
from bornbench.kernels.shells import add_shells

MAX_TABLE_BITS = 22
FLIPS = (0.0, *np.geomspace(1e-4, 0.45, 60).tolist())
_CHUNK_CELLS = 2**20


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedHistogram(TrainedReplay):
    """A training shot with each bit flipped at the rate `flip`, or else independent bits.

    Attributes:
        flip: The kernel's width.
        backoff: The share of draws that come from `background`.
        background: The independent bits.
    """

    flip: float
    backoff: float
    background: TrainedIndependent

    @classmethod
    def load(cls, path: str | Path) -> Self:
        flip, backoff = map(float, read_arrays(path, "flip", "backoff").values())
        shots, background = TrainedReplay.load(path).shots, TrainedIndependent.load(path)
        return cls(shots=shots, flip=flip, backoff=backoff, background=background)

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        arrays = super().artifacts()["model.npz"] | self.background.artifacts()["model.npz"]
        return {
            "model.npz": arrays | {key: np.array(vars(self)[key]) for key in ("flip", "backoff")}
        }

    def distribution(self) -> np.ndarray | None:
        return self._table if self.shots.n <= MAX_TABLE_BITS else None

    @cached_property
    def _table(self) -> np.ndarray:
        table = self.shots.histogram()
        for bit in range(self.shots.n):
            pairs = table.reshape(-1, 2, 1 << bit)
            pairs += self.flip * (pairs[:, ::-1] - pairs)
        ones = self.background.frequencies[::-1]
        independent = reduce(lambda a, b: np.kron(a, b), np.c_[1 - ones, ones])
        return (1 - self.backoff) * table + self.backoff * independent

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows = super().draw(count, rng)
        rows ^= rng.random(rows.shape) < self.flip
        fresh = rng.random(count) < self.backoff
        rows[fresh] = self.background.draw(int(fresh.sum()), rng)
        return rows

    def log_probability(self, rows: np.ndarray) -> np.ndarray:
        if (table := self.distribution()) is not None:
            with np.errstate(divide="ignore"):
                return np.log(table[indices_of(rows)])
        chunks = np.array_split(rows, 1 + rows.size // _CHUNK_CELLS)
        near = np.concatenate([_kernel_logs(_log_shells(c, self.shots), self.flip) for c in chunks])
        return _blend(near, self.background.log_probability(rows), self.backoff)


@dataclass(frozen=True, kw_only=True)
class Histogram(Reusable):
    """A smoothed histogram. It stores its training rows, so its draws may be found to be copies.

    Args:
        flip: The chance that each bit of a stored row is flipped. By default validation chooses.
        backoff: The weight of independent bits in the blend. By default validation chooses.
    """

    flip: float | None = None
    backoff: float | None = None

    def __post_init__(self) -> None:
        require_between(0, 0.5, flip=self.flip or 0)
        require_between(0, 1, backoff=self.backoff or 0)

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedHistogram:
        shots, background = train.distinct(), Independent().fit(train, validation, rng)
        held = at_most(validation, min(4096, _CHUNK_CELLS // train.n), rng)
        shells, far = _log_shells(held.rows, shots), background.log_probability(held.rows)
        flips = FLIPS if self.flip is None else (self.flip,)
        near = {flip: _kernel_logs(shells, flip) for flip in flips}
        # Never 0: the next shot may be unlike any that validation has seen.
        least = min(0.05, 1 / held.total)
        grid = np.r_[np.geomspace(least, 0.05, 12), np.linspace(0.1, 1, 19)].tolist()
        flip, backoff = min(
            product(flips, grid if self.backoff is None else [self.backoff]),
            key=lambda pair: mean_loss(_blend(near[pair[0]], far, pair[1]), held),
        )
        note = (
            f"The histogram stores its {len(shots.rows):,} training rows: {1 - backoff:.0%} of its "
            f"draws are one of them, with {flip * train.n:.2g} bits flipped on average."
        )
        return TrainedHistogram(
            shots=shots,
            flip=flip,
            backoff=backoff,
            background=background,
            metrics={"flip": flip, "backoff": backoff},
            notes=[note],
        )


def _log_shells(rows: np.ndarray, shots: Bits) -> np.ndarray:
    """ln of the share of the shots that lie at each distance from each row."""
    shells, queries = np.zeros((len(rows), shots.n + 1)), Bits.counted(rows).packed()
    add_shells(queries, np.ascontiguousarray(shots.packed().T), shots.counts / shots.total, shells)
    with np.errstate(divide="ignore"):
        return np.log(shells)


def _kernel_logs(shells: np.ndarray, flip: float) -> np.ndarray:
    distances = np.arange(shells.shape[1])
    return logsumexp(shells + xlogy(distances, flip) + xlog1py(distances[::-1], -flip), axis=1)


def _blend(near: np.ndarray, far: np.ndarray, backoff: float) -> np.ndarray:
    return np.logaddexp(near + xlog1py(1, -backoff), far + xlogy(1, backoff))
