"""Fair, independent bits: the data set with nothing to learn."""

from dataclasses import dataclass

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import require_at_least
from bornbench.formats.samples import require_size
from bornbench.streams import stream


@dataclass(frozen=True)
class Uniform:
    """`rows` rows of `n` fair, independent bits, drawn from `seed`."""

    n: int = 16
    seed: int = 0
    rows: int = 10_000

    def __post_init__(self) -> None:
        require_at_least(1, n=self.n, rows=self.rows)
        require_size(self.rows, self.n)

    def load(self) -> Bits:
        return Bits.of(stream(self.seed, "data").integers(0, 2, (self.rows, self.n), np.uint8))
