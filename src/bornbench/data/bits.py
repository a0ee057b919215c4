"""A data set of bitstrings: rows, and how often each was seen."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornbench.errors import InputError
from bornbench.formats.samples import MAX_SHOTS, require_size

MAX_HISTOGRAM_BITS = 28
_MAX_HYPERGEOMETRIC = 10**9  # NumPy's limit
_NEEDS_BITS = (
    "This experiment needs bitstrings, such as data=bits_file or blobs. "
    "For fields, use experiment=turbulence or correlation_map."
)


@dataclass(frozen=True, eq=False)
class Bits:
    """`rows[k]`, (m, n) of 0 and 1, was seen `counts[k]` times. Rows may repeat.

    Column i is variable i. The constructor trusts its arguments; `Bits.of` checks them.
    """

    rows: NDArray[np.uint8]
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, array: ArrayLike, counts: ArrayLike | None = None) -> "Bits":
        """From a table of 0/1, or of spins s = 2x - 1. Rows with a count of 0 are left out."""
        rows = _checked_rows(np.asarray(array))
        return cls.counted(rows, counts)

    @classmethod
    def counted(cls, rows: NDArray[np.uint8], counts: ArrayLike | None = None) -> "Bits":
        """As `of`, for rows that are known to be 0 and 1."""
        if counts is None:
            return cls(rows, np.ones(len(rows), np.int64))
        weights = _checked_counts(np.asarray(counts), len(rows))
        seen = weights > 0
        return cls(rows, weights) if seen.all() else cls(rows[seen], weights[seen])

    @classmethod
    def joined(cls, *parts: "Bits") -> "Bits":
        """The shots of all the parts, in their order."""
        return cls(np.vstack([each.rows for each in parts]), np.hstack([p.counts for p in parts]))

    @property
    def n(self) -> int:
        return int(self.rows.shape[1])

    @cached_property
    def total(self) -> int:
        """The number of shots."""
        return int(self.counts.sum())

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """The share of shots in which each bit is 1."""
        ones: NDArray[np.int64] = np.einsum("k,ki->i", self.counts, self.rows)
        return ones / self.total

    def packed(self) -> NDArray[np.uint64]:
        """(m, words): bit i of a row is bit i % 64 of word i // 64."""
        octets = np.zeros((len(self.rows), 8 * -(-self.n // 64)), np.uint8)
        octets[:, : -(-self.n // 8)] = np.packbits(self.rows, axis=1, bitorder="little")
        return octets.view("<u8")

    def keys(self) -> np.ndarray:
        """One sortable value for each row, equal only for equal rows."""
        return _sort_keys(self.packed())

    def digest(self) -> bytes:
        """SHA-256 of the rows and their counts, in their order."""
        return hashlib.sha256(
            self.packed().tobytes() + self.counts.astype("<i8").tobytes()
        ).digest()

    def sample(self, most: int, rng: np.random.Generator) -> NDArray[np.uint8]:
        """A row for each of up to `most` shots, picked without replacement and shuffled."""
        counts = self.counts if self.total <= most else deal(self.counts, most, rng)
        return self.rows[rng.permutation(np.repeat(np.arange(len(counts)), counts))]

    def distinct(self) -> "Bits":
        """The same shots with equal rows merged, in an order that depends on the rows alone."""
        words = self.packed()
        order = np.argsort(_sort_keys(words))
        words = words[order]
        starts = np.flatnonzero(np.append(True, (words[1:] != words[:-1]).any(axis=1)))
        return Bits(self.rows[order[starts]], np.add.reduceat(self.counts[order], starts))

    def histogram(self) -> NDArray[np.float64]:
        """The frequency of each of the 2^n states; they sum to 1."""
        if self.n > MAX_HISTOGRAM_BITS:
            raise InputError(
                f"A histogram of {self.n} bits is over the limit of {MAX_HISTOGRAM_BITS} bits."
            )
        states = self.packed()[:, 0].astype(np.int64)
        shares = self.counts / self.total
        return np.bincount(states, shares, 2**self.n).astype(np.float64, copy=False)

    def split(self, fractions: Sequence[float], rng: np.random.Generator) -> tuple["Bits", ...]:
        """Deal the shots at random into one part per fraction. The fractions sum to 1.

        A row that was seen many times falls into several parts, as its shots would one by one.
        The sizes are exact below 10^9 shots, and binomial from there on.
        """
        if not all(part > 0 for part in fractions) or abs(sum(fractions) - 1) > 1e-9:
            raise InputError(
                f"The fractions of a split must be positive and sum to 1, not {list(fractions)}."
            )
        sizes = np.diff(np.rint(np.cumsum([0, *fractions]) * self.total).astype(np.int64))
        if not sizes.all():
            raise InputError(
                f"{self.total:,} shots are too few to split as {list(fractions)}. Give more data."
            )
        left, parts = self.counts, []
        for size in sizes[:-1]:
            parts.append(deal(left, size, rng))
            left = left - parts[-1]
        return tuple(Bits(self.rows[part > 0], part[part > 0]) for part in (*parts, left))


class BitSource(Protocol):
    """A choice of the `data` group that gives bitstrings."""

    def load(self) -> Bits: ...


def require_bit_source(source: BitSource) -> None:
    """Refuse fields without loading them, which can take a simulation."""
    returned = getattr(source.load, "__annotations__", {}).get("return")
    if getattr(returned, "__name__", returned) == "FieldSeries":
        raise InputError(_NEEDS_BITS)


def load_bits(source: BitSource) -> Bits:
    """For a source that may not have said what it gives."""
    if not isinstance(bits := source.load(), Bits):
        raise InputError(_NEEDS_BITS)
    return bits


def deal(counts: NDArray[np.int64], size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """The counts of `size` shots picked at random. From 10^9 shots on, their sum is binomial."""
    if (total := counts.sum()) < _MAX_HYPERGEOMETRIC:
        return rng.multivariate_hypergeometric(counts, size)
    return rng.binomial(counts, min(1.0, size / total))


def _sort_keys(words: NDArray[np.uint64]) -> np.ndarray:
    return (words if words.shape[1] == 1 else words.view(f"V{8 * words.shape[1]}")).ravel()


def _checked_rows(table: NDArray[np.generic]) -> NDArray[np.uint8]:
    if table.ndim != 2 or not table.size:
        raise InputError(f"Bits need a table with a row for each shot, not shape {table.shape}.")
    if table.dtype.kind not in "biuf":
        raise InputError(f"Bits must be numbers, not {table.dtype}.")
    require_size(*table.shape)
    ones = np.equal(table, 1, order="C")
    others = table.size - np.count_nonzero(ones)
    zeros = table.size - np.count_nonzero(table)
    if zeros != others:
        low = -1 if np.count_nonzero(table == -1) > zeros else 0
        wrong = ~ones & (table != low)
        if wrong.any():
            row, column = np.unravel_index(np.argmax(wrong), table.shape)
            raise InputError(
                f"row {row + 1}, column {column + 1}: {table[row, column]} is not {low} or 1. "
                "Correct or remove it."
            )
    return ones.view(np.uint8)


def _checked_counts(counts: NDArray[np.generic], rows: int) -> NDArray[np.int64]:
    if counts.shape != (rows,) or counts.dtype.kind not in "iuf":
        raise InputError(f"{rows:,} rows need as many counts, not {counts.dtype} {counts.shape}.")
    values = counts.astype(np.float64)
    wrong = ~((values >= 0) & (values == np.floor(values)))
    if wrong.any():
        row = np.argmax(wrong)
        raise InputError(f"row {row + 1}: a count must be a whole number >= 0, not {counts[row]}.")
    if not 0 < values.sum() < MAX_SHOTS:
        raise InputError(f"The counts must sum to between 1 and 2^53, not {values.sum():g}.")
    return counts.astype(np.int64)
