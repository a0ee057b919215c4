"""The weighted histogram of Hamming distances over all pairs of packed rows."""

from typing import Any

import numpy as np
from numba import types

from bornbench.kernels.jit import kernel
from bornbench.kernels.vectors import intrinsic

_SIDE = 65  # distances within one word
_BLOCK = 512


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of bits that are 1."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.uint64(types.uint64), build


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """The place of the lowest bit that is 1."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], context.get_constant(types.boolean, False))

    return word(word), build


@kernel()
def narrow_distances(rows: np.ndarray, counts: np.ndarray, histogram: np.ndarray) -> None:
    """Add counts[i] * counts[j] at the distance of each pair i < j of one-word rows.

    Writing to the histogram is what costs. So rows of equal count, which should be adjacent, go
    four at a time, and each write to a square table records two distances.
    """
    side = np.uint64(_SIDE)
    table = np.zeros(_SIDE * _SIDE)
    size, i, pending = len(rows), 0, False
    while i < size:
        weight = counts[i]
        step = 4 if i + 3 < size and counts[i + 3] == weight else 1
        for member in range(i, i + step):
            for j in range(member + 1, i + step if step == 4 else size):
                histogram[popcount(rows[member] ^ rows[j])] += weight * counts[j]
        if step == 4:
            a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
            later, later_counts = rows[i + 4 :], counts[i + 4 :]
            for j in range(len(later)):
                row, count = later[j], later_counts[j]
                table[popcount(a ^ row) * side + popcount(b ^ row)] += count
                table[popcount(c ^ row) * side + popcount(d ^ row)] += count
            pending = True
        i += step
        if pending and (i == size or counts[i] != weight):
            for first in range(len(histogram)):
                for second in range(len(histogram)):
                    pairs = weight * table[first * _SIDE + second]
                    table[first * _SIDE + second] = 0.0
                    histogram[first] += pairs
                    histogram[second] += pairs
            pending = False


@kernel()
def wide_distances(planes: np.ndarray, counts: np.ndarray, histogram: np.ndarray) -> None:
    """The same for rows of several words, where planes[w, i] is word w of row i."""
    words, size = planes.shape
    distances = np.zeros(_BLOCK, np.uint64)
    for start in range(0, size, _BLOCK):
        stop = min(start + _BLOCK, size)
        for i in range(stop - 1):
            first = max(start, i + 1)
            for j in range(stop - first):
                distances[j] = 0
            for w in range(words):
                own, others = planes[w, i], planes[w, first:stop]
                for j in range(stop - first):
                    distances[j] += popcount(own ^ others[j])
            weight, later_counts = counts[i], counts[first:stop]
            for j in range(stop - first):
                histogram[distances[j]] += weight * later_counts[j]
