"""Sums of ln(1 + e^(a + b)) over a table, as products, which need no exponential or logarithm."""

import numpy as np

from bornbench.kernels.jit import kernel

GROUP = 8
MAX_FIELD = 700 / GROUP  # so that a group's product is a finite float64

_ROWS_AT_ONCE = 8
_FRACTION_BITS, _BIAS = 52, 1023


@kernel(fastmath={"contract"})
def products(high: np.ndarray, low: np.ndarray, fractions: np.ndarray, powers: np.ndarray) -> None:
    """Multiply fractions[r, c] x 2^powers[r, c] by 1 + high[r, j] low[j, c], for every j.

    The number of j is a multiple of GROUP.
    """
    for top in range(0, len(high), _ROWS_AT_ONCE):
        for first in range(0, len(low), GROUP):
            for row in range(top, min(top + _ROWS_AT_ONCE, len(high))):
                h, fraction, power = high[row, first:], fractions[row], powers[row]
                a, b, c, d, e, f, g, i = h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7]
                part = low[first:]
                for at in range(len(fraction)):
                    one = (1 + a * part[0, at]) * (1 + b * part[1, at])
                    two = (1 + c * part[2, at]) * (1 + d * part[3, at])
                    three = (1 + e * part[4, at]) * (1 + f * part[5, at])
                    four = (1 + g * part[6, at]) * (1 + i * part[7, at])
                    bits = np.float64(one * two * (three * four) * fraction[at]).view(np.int64)
                    shift = np.int64(np.uint64(bits) >> np.uint64(_FRACTION_BITS)) - _BIAS
                    power[at] += shift
                    fraction[at] = np.int64(bits - (shift << _FRACTION_BITS)).view(np.float64)
