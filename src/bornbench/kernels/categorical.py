"""Inversion of a cumulative distribution, with a guide table in place of a binary search."""

import numpy as np

from bornbench.kernels.jit import kernel


@kernel(allocates=False)
def accumulate(weights: np.ndarray, cumulative: np.ndarray, guide: np.ndarray) -> float:
    """Fill `cumulative`, which ends at exactly 1, and `guide`; return the weights' total.

    `guide[k]` is the first index whose cumulative probability is above k / len(guide).
    """
    total = 0.0
    for index in range(len(weights)):
        total += weights[index] if weights[index] >= 0 else np.nan
        cumulative[index] = total
    if not 0 < total < np.inf:
        return total
    cell = 0
    for index in range(len(weights)):
        cumulative[index] /= total
        while cell < cumulative[index] * len(guide):
            guide[cell] = index
            cell += 1
    return total


@kernel(allocates=False)
def invert(
    cumulative: np.ndarray, guide: np.ndarray, uniforms: np.ndarray, indices: np.ndarray
) -> None:
    """Turn each uniform into the outcome whose cumulative weight first passes it."""
    for draw in range(len(uniforms)):
        uniform = uniforms[draw]
        index = guide[int(uniform * len(guide))]
        while cumulative[index] <= uniform:
            index += 1
        indices[draw] = index
