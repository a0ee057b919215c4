"""One step of many walks along a matrix product state."""

import numpy as np

from bornbench.kernels.jit import kernel


@kernel(fastmath={"reassoc", "contract"})
def take_branches(
    branches: np.ndarray,
    thresholds: np.ndarray,
    bits: np.ndarray,
    chances: np.ndarray,
    vectors: np.ndarray,
) -> None:
    """Each walk takes branch 1 if its threshold is under that branch's share of the weight.

    `branches[walk]` holds the two vectors end to end. The one taken goes to `vectors`, normalised.
    """
    width = vectors.shape[1]
    for walk in range(len(branches)):
        first, second = branches[walk, :width], branches[walk, width:]
        zero = one = 0.0
        for index in range(width):
            zero += first[index] * first[index]
            one += second[index] * second[index]
        total = zero + one + 1e-300
        bit = thresholds[walk] * total < one
        taken, weight = (second, one) if bit else (first, zero)
        bits[walk], chances[walk] = bit, weight / total
        scale = 1 / np.sqrt(weight + 1e-300)
        for index in range(width):
            vectors[walk, index] = taken[index] * scale
