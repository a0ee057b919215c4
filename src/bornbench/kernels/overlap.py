"""The overlap of two distributions, and its gradient."""

import numpy as np

from bornbench.kernels.jit import kernel


@kernel(fastmath={"reassoc", "contract", "nnan", "nsz"})
def overlap_and_ratios(q: np.ndarray, root: np.ndarray, floor: float) -> float:
    """The sum of root * sqrt(q). It overwrites q with root / max(sqrt(q), floor)."""
    total = 0.0
    for index in range(len(q)):
        amplitude = np.sqrt(q[index])
        total += root[index] * amplitude
        q[index] = root[index] / (amplitude if amplitude > floor else floor)
    return total
