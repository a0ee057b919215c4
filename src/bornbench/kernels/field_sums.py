"""Sums over pairs of cells of a field, and over pairs of feature vectors."""

import numpy as np

from bornbench.kernels.jit import kernel

_ANY_ORDER = {"reassoc", "contract"}  # lets sums run in vector lanes, and still honours NaN


@kernel(allocates=False, fastmath=_ANY_ORDER)
def add_step_powers(rows: np.ndarray, lag: int, sums: np.ndarray) -> None:
    """Add to `sums` the powers 0, 2, 3 and 4 of each |step| of `lag` along a row, unless NaN."""
    count = squares = cubes = fourths = 0.0
    for row in range(len(rows)):
        here, ahead = rows[row], rows[row, lag:]
        for i in range(len(ahead)):
            step = ahead[i] - here[i]
            seen = step == step
            size = abs(step) if seen else 0.0
            square = size * size
            count += 1.0 if seen else 0.0
            squares += square
            cubes += square * size
            fourths += square * square
    sums[0] += count
    sums[1] += squares
    sums[2] += cubes
    sums[3] += fourths


@kernel(allocates=False, fastmath=_ANY_ORDER)
def squared_distances(rows: np.ndarray, squares: np.ndarray) -> None:
    """Of each pair i > j, by i and then j. Unlike a Gram matrix, it gives equal rows exactly 0."""
    pair = 0
    for i in range(len(rows)):
        for j in range(i):
            total = 0.0
            for k in range(rows.shape[1]):
                total += (rows[i, k] - rows[j, k]) ** 2
            squares[pair] = total
            pair += 1
