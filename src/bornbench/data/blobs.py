"""Noisy copies of a few random patterns."""

from dataclasses import dataclass

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import require_at_least, require_between
from bornbench.formats.samples import require_size
from bornbench.streams import stream


@dataclass(frozen=True)
class Blobs:
    """Each row is one of `patterns` random bitstrings, each bit flipped with chance `noise`."""

    n: int = 16
    seed: int = 0
    rows: int = 10_000
    patterns: int = 8
    noise: float = 0.05

    def __post_init__(self) -> None:
        require_at_least(1, n=self.n, rows=self.rows, patterns=self.patterns)
        require_size(max(self.rows, self.patterns), self.n)
        require_between(0, 0.5, noise=self.noise)

    def centres(self) -> Bits:
        return Bits.of(stream(self.seed, "blobs").integers(0, 2, (self.patterns, self.n), np.uint8))

    def load(self) -> Bits:
        rng = stream(self.seed, "data")
        rows = self.centres().rows[rng.integers(self.patterns, size=self.rows)]
        for block in np.array_split(rows, 1 + rows.size // 2**20):  # bounds the floats in memory
            block ^= rng.random(block.shape) < self.noise
        return Bits.of(rows)
