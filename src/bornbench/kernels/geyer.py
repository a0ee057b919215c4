"""Autocorrelations at short lags, and Geyer's sum of them."""

import numpy as np

from bornbench.kernels.jit import kernel

_BLOCK = 1024


@kernel(fastmath=True)
def add_lagged_products(series: np.ndarray, lags: np.ndarray, sums: np.ndarray) -> None:
    """Add each row's products at each lag, a block at a time so that the lags share the cache."""
    for row in range(len(series)):
        for start in range(0, series.shape[1], _BLOCK):
            for j in range(len(lags)):
                early = series[row, start:]
                late = early[lags[j] : lags[j] + _BLOCK]
                total = 0.0
                for t in range(len(late)):
                    total += early[t] * late[t]
                sums[j] += total


@kernel(allocates=False)
def extend_sums(
    rows: np.ndarray,
    lags: np.ndarray,
    autocovariances: np.ndarray,
    stop: int,
    end: int,
    variances: tuple[np.ndarray, np.ndarray],
    sums: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Add pairs of autocorrelations while they are positive, each capped by the one before.

    Each pair of `lags` stands for all up to the next pair, or to `stop`. The pair that reaches
    `end` is the last. Arrays are [estimate, series]; a sum is finished once its ceiling is 0.
    """
    within, pooled = variances
    tau, window, ceiling = sums
    for estimate in range(len(tau)):
        for k in range(len(rows)):
            at = estimate, rows[k]
            for j in range(0, len(lags), 2):
                if ceiling[at] <= 0:
                    break
                even = 1 - (within[at] - autocovariances[k, j]) / pooled[at] if lags[j] else 1.0
                odd = 1 - (within[at] - autocovariances[k, j + 1]) / pooled[at]
                following = lags[j + 2] if j + 2 < len(lags) else stop
                if even + odd > 0 and following < end:
                    ceiling[at] = min(ceiling[at], even + odd)
                    tau[at] += ceiling[at] * (following - lags[j])
                    window[at] = following
                else:
                    # Half of the first pair left out lowers the variance for antithetic chains.
                    tau[at] += max(even, 0.0)
                    ceiling[at] = 0
