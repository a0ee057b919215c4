"""The sums behind Callen's identities."""

import numpy as np

from bornbench.kernels.jit import kernel


@kernel(fastmath=True, allocates=False)
def sum_identities(
    residuals: np.ndarray,
    variances: np.ndarray,
    multipliers: np.ndarray,
    tests: np.ndarray,
    bounds: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Test j multiplies row `tests[j, 0]` of the residuals by row `tests[j, 1]` of the multipliers.

    `sums[:, j]` gets the sums of the products, of their variances, of their squares, and of the
    squared sums of the batches that `bounds` marks.
    """
    for j in range(len(tests)):
        row, other = tests[j, 0], tests[j, 1]
        for batch in range(len(bounds) - 1):
            start, stop = bounds[batch], bounds[batch + 1]
            residual, spread = residuals[row, start:stop], variances[row, start:stop]
            multiplier = multipliers[other, start:stop]
            total = variance = squares = np.float32(0)
            for k in range(len(residual)):
                product = residual[k] * multiplier[k]
                total += product
                squares += product * product
                variance += spread[k] * multiplier[k] * multiplier[k]
            sums[0, j] += total
            sums[1, j] += variance
            sums[2, j] += squares
            sums[3, j] += np.float64(total) * total
