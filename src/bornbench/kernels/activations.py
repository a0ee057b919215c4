"""The passes of a leaky ReLU and of batch normalisation, each over a layer once and in place.

A layer is a matrix whose rows span many cells, so that the loops are long however few the channels.
What belongs to a channel is repeated along a row.
"""

import numpy as np

from bornbench.kernels.jit import kernel


@kernel(allocates=False)
def add_moments(layer: np.ndarray, sums: np.ndarray) -> None:
    """To float64 `sums`, each column's values and their squares."""
    for row in range(len(layer)):
        for at in range(layer.shape[1]):
            value = np.float64(layer[row, at])
            sums[0, at] += value
            sums[1, at] += value * value


@kernel(allocates=False)
def activate(layer: np.ndarray, terms: np.ndarray, leak: float) -> None:
    """The leaky ReLU of layer * terms[0] + terms[1]."""
    for row in range(len(layer)):
        for at in range(layer.shape[1]):
            value = layer[row, at] * terms[0, at] + terms[1, at]
            layer[row, at] = value if value > 0 else value * leak


@kernel(allocates=False)
def through_leak(slopes: np.ndarray, output: np.ndarray, sums: np.ndarray, leak: float) -> None:
    """Turn slopes by the ReLU's output into those by its input. Add to `sums` each column's new
    slopes, and their products with the input."""
    for row in range(len(slopes)):
        for at in range(slopes.shape[1]):
            before, value = slopes[row, at], output[row, at]
            slopes[row, at] = after = before if value > 0 else before * leak
            sums[0, at] += after
            sums[1, at] += before * value


@kernel(allocates=False)
def through_norm(slopes: np.ndarray, output: np.ndarray, terms: np.ndarray, unleak: float) -> None:
    """slopes * terms[0] - the ReLU's input * terms[1] - terms[2]."""
    for row in range(len(slopes)):
        for at in range(slopes.shape[1]):
            value = output[row, at]
            value = value if value > 0 else value * unleak
            slopes[row, at] = slopes[row, at] * terms[0, at] - value * terms[1, at] - terms[2, at]
