"""Weighted sums of Krawtchouk polynomials."""

import numpy as np

from bornbench.kernels.jit import kernel


@kernel(allocates=False)
def add_krawtchouk(weights: np.ndarray, sums: np.ndarray) -> None:
    """Add weights[d] K_k(d) / C(n, k) to sums[k], for d and k from 0 to n.

    The values lie in [-1, 1], and up to n / 2 neither root of the recurrence exceeds 1 in size,
    so rounding errors are not amplified. Beyond it they would be, but order n - k differs from
    order k only by the sign (-1)^d.
    """
    n = len(weights) - 1
    for distance in range(n, -1, -1):  # 0 last, as its large term would round off the others
        weight = weights[distance]
        if weight == 0:
            continue
        mirrored = -weight if distance % 2 else weight
        slope, before, value = n - 2.0 * distance, 0.0, 1.0
        for k in range(n // 2 + 1):
            sums[n - k] += mirrored * value
            if 2 * k < n:
                sums[k] += weight * value
            before, value = value, (slope * value - k * before) / (n - k)
            if abs(before) + abs(value) < 1e-290:  # nothing is left, and tinier floats are slow
                break
