"""One step of Adam, in one pass."""

import numpy as np

from bornbench.kernels.jit import kernel

_FIRST, _SECOND = 0.9, 0.999
_EPSILON = 1e-8


def corrections(step: int) -> tuple[float, float]:
    """The bias corrections of the two moments, at a step counted from 1."""
    return 1 - _FIRST**step, 1 - _SECOND**step


@kernel()
def adam_step(
    parameters: np.ndarray,
    gradient: np.ndarray,
    moments: np.ndarray,
    lr: float,
    corrections: tuple[float, float],
) -> np.ndarray:
    """The next parameters. The two rows of `moments` are updated in place."""
    moved, means, squares = np.empty_like(parameters), moments[0], moments[1]
    for at in range(len(parameters)):
        mean = _FIRST * means[at] + (1 - _FIRST) * gradient[at]
        square = _SECOND * squares[at] + (1 - _SECOND) * (gradient[at] * gradient[at])
        means[at], squares[at] = mean, square
        scale = np.sqrt(square / corrections[1]) + _EPSILON
        moved[at] = parameters[at] - lr * (mean / corrections[0] / scale)
    return moved
