"""Points (x, y, value) of a field as bitstrings, and back."""

import logging
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornbench.categorical import bits_of
from bornbench.data.bits import MAX_HISTOGRAM_BITS, Bits
from bornbench.errors import InputError, require_at_least
from bornbench.fields.spurious import plausible_range

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Codec:
    """Uniform bins of column x, row y and value, the last from `low` to `high`.

    Qubit i is bit i of a state's index. The lowest `x_bits` hold x, the next `y_bits` hold y and
    the top `value_bits` hold the level, each with its least significant bit first. With `gray`,
    each of the three is Gray-coded, so that neighbouring bins differ in one bit.
    """

    low: float
    high: float
    x_bits: int = 6
    y_bits: int = 6
    value_bits: int = 6
    gray: bool = False

    def __post_init__(self) -> None:
        require_at_least(1, x_bits=self.x_bits, y_bits=self.y_bits, value_bits=self.value_bits)
        if self.n > MAX_HISTOGRAM_BITS:
            raise InputError(
                f"x_bits + y_bits + value_bits is {self.n}, over the limit of {MAX_HISTOGRAM_BITS}."
            )
        if not 0 < self.high - self.low < math.inf:
            raise InputError(f"low must be below high, both finite, not {self.low}, {self.high}.")

    @classmethod
    def fit(
        cls,
        fields: ArrayLike,
        x_bits: int = 6,
        y_bits: int = 6,
        value_bits: int = 6,
        gray: bool = False,
        clip_spurious: bool = True,
    ) -> "Codec":
        """Span the training fields, (frames, ny, nx) or (ny, nx)."""
        frames = np.asarray(fields, np.float64)
        frames = frames.reshape(-1, *frames.shape[-2:])
        values = frames[np.isfinite(frames)]
        if not values.size:
            raise InputError("The training snapshots hold no valid cell. Check the data's mask.")
        whole = float(values.min()), float(values.max())
        low, high = plausible_range(frames) if clip_spurious else whole
        if low == high:
            raise InputError(f"The training snapshots are {low:g} everywhere. Check the data.")
        if clipped := np.count_nonzero((values < low) | (values > high)):
            logging.getLogger(__name__).info(
                f"The codec spans {low:.4g} to {high:.4g}. It clips {clipped:,} of the "
                f"{values.size:,} training values as spurious; with them the range would be "
                f"{whole[0]:.4g} to {whole[1]:.4g}."
            )
        return cls(low, high, x_bits, y_bits, value_bits, gray)

    @property
    def n(self) -> int:
        """The number of qubits."""
        return self.x_bits + self.y_bits + self.value_bits

    @property
    def shape(self) -> tuple[int, int]:
        """(height, width) of a field."""
        return 1 << self.y_bits, 1 << self.x_bits

    @property
    def n_levels(self) -> int:
        return 1 << self.value_bits

    @property
    def bin_width(self) -> float:
        return (self.high - self.low) / self.n_levels

    def level(self, values: ArrayLike) -> Integers:
        """The bin of each value: an end bin for one outside the range, and -1 if not finite."""
        numbers = np.asarray(values, np.float64)
        bins = np.clip(np.floor((numbers - self.low) / self.bin_width), 0, self.n_levels - 1)
        return np.where(np.isfinite(numbers), bins, -1).astype(np.int64)

    def value(self, levels: ArrayLike) -> NDArray[np.float64]:
        """The centre of each bin, and NaN for -1. A level may be fractional."""
        bins = np.asarray(levels)
        return np.where(bins == -1, np.nan, self.low + (bins + 0.5) * self.bin_width)

    def quantised(self, fields: ArrayLike) -> NDArray[np.float32]:
        """Each value moved to the centre of its bin. NaN stays."""
        return self.value(self.level(fields)).astype(np.float32)

    def index(self, x: ArrayLike, y: ArrayLike, level: ArrayLike) -> Integers:
        """The state of each point. The arguments broadcast."""
        x, y, level = (self._coded(np.asarray(part, np.int64)) for part in (x, y, level))
        return x | y << self.x_bits | level << (self.x_bits + self.y_bits)

    def point(self, index: ArrayLike) -> tuple[Integers, Integers, Integers]:
        """(x, y, level) of each state."""
        rest, x = np.divmod(np.asarray(index, np.int64), self.shape[1])
        level, y = np.divmod(rest, self.shape[0])
        return self._plain(x), self._plain(y), self._plain(level)

    def state_table(self) -> Integers:
        """(height, width, levels) of states: `p[table]` lays 2^n probabilities out by cell."""
        y, x, level = np.ogrid[: self.shape[0], : self.shape[1], : self.n_levels]
        return self.index(x, y, level)

    def encode(self, x: ArrayLike, y: ArrayLike, level: ArrayLike) -> NDArray[np.uint8]:
        """The bit row, (..., n), of each point."""
        return bits_of(self.index(x, y, level), self.n)

    def decode(self, rows: ArrayLike) -> tuple[Integers, Integers, Integers]:
        """(x, y, level) of each bit row."""
        return self.point(np.asarray(rows) @ (1 << np.arange(self.n)))

    def points(self, field: ArrayLike, count: int, rng: np.random.Generator) -> Bits:
        """The points of `count` uniformly random valid cells, as distinct rows with counts."""
        require_at_least(1, count=count)
        rows = self.encode(*self._valid_points(field))
        return Bits.counted(rows, rng.multinomial(count, np.full(len(rows), 1 / len(rows))))

    def _valid_points(self, field: ArrayLike) -> tuple[Integers, Integers, Integers]:
        levels = self.level(field)
        if levels.shape != self.shape:
            raise InputError(f"The codec takes a field of shape {self.shape}, not {levels.shape}.")
        y, x = np.nonzero(levels >= 0)
        if not x.size:
            raise InputError("A snapshot holds no valid cell. Leave it out of the data.")
        return x, y, levels[y, x]

    def _coded(self, bins: Integers) -> Integers:
        return bins ^ bins >> 1 if self.gray else bins

    def _plain(self, codes: Integers) -> Integers:
        if self.gray:
            for shift in 1, 2, 4, 8, 16:
                codes = codes ^ codes >> shift
        return codes
