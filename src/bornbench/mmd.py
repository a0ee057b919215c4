"""The Gaussian kernel exp(-Hamming distance / 2 sigma^2), seen through parities.

MMD^2 is the mean of (<Z_a>_model - <Z_a>_data)^2 over masks a whose bits are each set with
probability r = (1 - exp(-1 / 2 sigma^2)) / 2. Several bandwidths are averaged.
"""

from collections.abc import Sequence

import numpy as np

from bornbench.dataset import Dataset
from bornbench.errors import InputError

DEFAULT_MEAN_ORDERS = 1, 2, 4
_FEWEST_BITS = 10  # a rate must stay under 1/2, so narrower data keeps this width's bandwidths


def default_bandwidths(n: int) -> tuple[float, ...]:
    """The sigmas whose masks hold 1, 2 and 4 bits on average. They depend on n alone."""
    rates = np.array(DEFAULT_MEAN_ORDERS) / max(n, _FEWEST_BITS)
    return tuple(np.sqrt(-0.5 / np.log1p(-2 * rates)).tolist())


def mask_rates(bandwidths: Sequence[float]) -> np.ndarray:
    """For each sigma, the probability r that a mask holds a given bit."""
    sigmas = np.asarray(bandwidths, dtype=np.float64)
    if not sigmas.size or not np.all((sigmas > 0) & np.isfinite(sigmas)):
        raise InputError(f"bandwidths must be one or more numbers above 0, not {list(bandwidths)}.")
    return -np.expm1(-0.5 / sigmas**2) / 2


def order_weights(n: int, bandwidths: Sequence[float]) -> np.ndarray:
    """The weight of one mask of each order 0..n."""
    rates, orders = mask_rates(bandwidths)[:, None], np.arange(n + 1)
    return np.mean(rates**orders * (1 - rates) ** (n - orders), axis=0)


def spectrum_weights(n: int, bandwidths: Sequence[float]) -> np.ndarray:
    """The weights of all 2^n masks, indexed as the Walsh-Hadamard transform is. They sum to 1."""
    return order_weights(n, bandwidths)[np.bitwise_count(np.arange(1 << n, dtype=np.uint32))]


def draw_masks(
    n: int, bandwidths: Sequence[float], count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` independent masks, as uint8 rows, each as likely as its weight."""
    rates = rng.choice(mask_rates(bandwidths), size=(count, 1))
    return (rng.random((count, n), dtype=np.float32) < rates).view(np.uint8)


def unbiased_square(parities: np.ndarray, total: float) -> np.ndarray:
    """Unbiased for <Z_a>^2, given the mean parities of `total` independent rows."""
    return (total * parities**2 - 1) / (total - 1)


def sliced_columns(bits: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each column packed 64 rows to a word, and how many shots a bit of each word stands for.

    A row enters once for each binary digit of its count, so counts are never expanded.
    """
    blocks, worth = [], []
    for digit in range(int(bits.counts.max()).bit_length()):
        rows = bits.rows[(bits.counts >> digit) & 1 == 1]
        blocks += [rows, np.zeros((-len(rows) % 64, bits.n), np.uint8)]
        worth += [2.0**digit] * -(-len(rows) // 64)
    octets = np.packbits(np.concatenate(blocks).T, axis=1)
    return np.ascontiguousarray(octets).view(np.uint64), np.array(worth)
