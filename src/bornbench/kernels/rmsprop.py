"""RMSprop and a moving average on float32 arrays, each in place and in one pass."""

import numpy as np

from bornbench.kernels.jit import kernel


@kernel(allocates=False)
def descend(
    weights: np.ndarray,
    gradient: np.ndarray,
    squares: np.ndarray,
    rate: float,
    decay: float,
    floor: float,
) -> None:
    """No mean square falls below `floor`."""
    pace, kept, added = np.float32(rate), np.float32(decay), np.float32(1 - decay)
    for at in range(len(weights)):
        slope = gradient[at]
        squares[at] = square = max(kept * squares[at] + added * slope * slope, np.float32(floor))
        weights[at] -= pace * slope / np.sqrt(square)


@kernel(allocates=False)
def ascend(
    weights: np.ndarray,
    gradient: np.ndarray,
    squares: np.ndarray,
    shrink: np.ndarray,
    rate: float,
    decay: float,
    epsilon: float,
) -> None:
    """For matrices. shrink * weights joins the gradient, and `epsilon` each mean square."""
    pace, kept, added = np.float32(rate), np.float32(decay), np.float32(1 - decay)
    for row in range(len(weights)):
        for at in range(weights.shape[1]):
            slope = gradient[row, at] + shrink[row, at] * weights[row, at]
            square = kept * squares[row, at] + np.float32(epsilon) + added * slope * slope
            squares[row, at] = square
            weights[row, at] += pace * slope / np.sqrt(square)


@kernel(allocates=False)
def blend(average: np.ndarray, weights: np.ndarray, share: float) -> None:
    newest = np.float32(share)
    for at in range(len(weights)):
        average[at] += newest * (weights[at] - average[at])
