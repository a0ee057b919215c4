"""QCLI: how far the Walsh power of bitstrings, summed by order, lies from the binomial.

The power at order k is the mean, over pairs of rows, of the Krawtchouk polynomial K_k of their
Hamming distance, so one histogram of distances gives the whole spectrum. The polynomials'
recurrence is stable only up to k = n / 2, and symmetry gives the rest.
"""

from functools import lru_cache
from itertools import accumulate

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import InputError
from bornbench.kernels.hamming import narrow_distances, wide_distances
from bornbench.kernels.krawtchouk import add_krawtchouk
from bornbench.metrics.distances import jensen_shannon
from bornbench.walsh import walsh_hadamard_in_place

MAX_BITS = 8192
MAX_WORD_PAIRS = 2 * 10**12  # pairs of distinct rows times 64-bit words in a row
_MAX_TRANSFORM_BITS = 26
_PAIRS_PER_STATE = 16  # that take as long as the transform spends on one state
_FEW_ROWS = 200  # whose pairs are compared sooner than the equal ones are merged


def qcli(bits: Bits) -> float:
    """Exact at any n, in bits: from 0 to 1. Values under about 1e-25 lose their digits."""
    return divergence_from_binomial(order_spectrum(bits))


def order_spectrum(bits: Bits) -> np.ndarray:
    """The share of the rows' Walsh power at each order from 0 to n."""
    if len(bits.rows) > _FEW_ROWS:
        bits = bits.distinct()
    check_size(bits)
    if bits.n <= _MAX_TRANSFORM_BITS and len(bits.rows) ** 2 > 2 * _PAIRS_PER_STATE << bits.n:
        amplitudes = walsh_hadamard_in_place(bits.histogram().astype(float, copy=False))
        return order_shares(np.square(amplitudes, out=amplitudes))
    return shares_from_distances(distance_histogram(bits))


def check_size(distinct: Bits) -> None:
    """Refuse rows that are too wide or too many for exact QCLI."""
    n, rows = distinct.n, len(distinct.rows)
    if n > MAX_BITS:
        raise InputError(f"The map takes rows of up to {MAX_BITS:,} bits, not {n:,}. Keep fewer.")
    most = int((2 * MAX_WORD_PAIRS / -(-n // 64)) ** 0.5)
    if n > _MAX_TRANSFORM_BITS and rows > most:
        raise InputError(
            f"Exact QCLI compares every pair of rows, and at {n} bits takes up to {most:,} "
            f"distinct rows, not {rows:,}. Give it a random subset."
        )


def order_shares(power: np.ndarray) -> np.ndarray:
    """Sum a vector of 2^n Walsh powers by the popcount of the index, and scale the sums to 1."""
    n = len(power).bit_length() - 1
    high, low = (np.bitwise_count(np.arange(1 << width)) for width in (n - n // 2, n // 2))
    by_low_order = power.reshape(len(high), len(low)) @ np.eye(n // 2 + 1)[low]
    orders = high[:, None] + np.arange(n // 2 + 1)
    sums = np.bincount(orders.ravel(), by_low_order.ravel())
    return sums / sums.sum()


def divergence_from_binomial(shares: np.ndarray) -> float:
    """The QCLI of an order spectrum: its Jensen-Shannon divergence from the binomial."""
    return jensen_shannon(shares, binomial_shares(len(shares) - 1))


@lru_cache(maxsize=8)
def binomial_shares(n: int) -> np.ndarray:
    """C(n, k) / 2^n, each rounded once from exact integers."""
    ways = accumulate(range(n), lambda count, k: count * (n - k) // (k + 1), initial=1)
    shares = np.array([count / (1 << n) for count in ways])
    shares.flags.writeable = False
    return shares


def distance_histogram(bits: Bits) -> np.ndarray:
    """How many ordered pairs of rows lie at each Hamming distance. A row pairs with itself too."""
    order = np.argsort(bits.counts, kind="stable")
    counts = bits.counts[order].astype(float)
    planes = np.ascontiguousarray(bits.packed()[order].T)
    histogram = np.zeros(bits.n + 1)
    if len(planes) == 1:
        narrow_distances(planes[0], counts, histogram)
    else:
        wide_distances(planes, counts, histogram)
    histogram *= 2
    histogram[0] += counts @ counts
    return histogram


def shares_from_distances(histogram: np.ndarray) -> np.ndarray:
    """The power at order k is the sum over pairs of the Krawtchouk polynomial K_k(distance)."""
    ratios = np.zeros(len(histogram))
    add_krawtchouk(histogram / histogram[0], ratios)
    return binomial_shares(len(histogram) - 1) * np.maximum(ratios, 0)
