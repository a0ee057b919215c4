"""Independent draws from a vector of probabilities, as indices of states or as their bits."""

import numpy as np
from numpy.typing import ArrayLike

from bornbench.errors import InputError
from bornbench.kernels.categorical import accumulate, invert


class Categorical:
    """Set up once, then draw in constant time each. The probabilities need not sum to 1."""

    def __init__(self, probabilities: ArrayLike) -> None:
        weights = np.ascontiguousarray(probabilities, dtype=np.float64)
        self._cumulative = np.empty(len(weights))
        # A power of two, so that scaling a uniform to its cell is exact.
        self._guide = np.empty(1 << max(10, len(weights).bit_length() - 3), dtype=np.int64)
        if not 0 < accumulate(weights, self._cumulative, self._guide) < np.inf:
            raise InputError("Probabilities must be finite, not negative, and not all zero.")

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        indices = np.empty(count, dtype=np.int64)
        invert(self._cumulative, self._guide, rng.random(count), indices)
        return indices


def draw_indices(probabilities: ArrayLike, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` indices, in the order drawn. One of probability zero never appears."""
    return Categorical(probabilities).draw(count, rng)


def bits_of(indices: ArrayLike, n: int) -> np.ndarray:
    """The lowest n bits of each index, lowest first, along a new last axis."""
    column = np.ascontiguousarray(np.asarray(indices, dtype="<i8")[..., None])
    return np.unpackbits(column.view(np.uint8), axis=-1, count=n, bitorder="little")


def indices_of(bits: ArrayLike) -> np.ndarray:
    """The inverse of `bits_of`."""
    rows = np.asarray(bits)
    return np.einsum("...i,i->...", rows, 1 << np.arange(rows.shape[-1]))
