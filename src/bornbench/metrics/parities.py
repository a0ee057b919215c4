"""The masks on which MMD is scored, and the parities of data on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from bornbench.data.bits import Bits
from bornbench.mmd import mask_rates, order_weights, sliced_columns

ALL_MASKS_BITS = 16
MAX_BITS = 2**14
_BUDGET = 2**15
MAX_MASK_CELLS = 2**26
_CHUNK_WORDS = 2**16


@dataclass(frozen=True, eq=False)
class Masks:
    """0/1 `rows` by rising order, whose weighted sum is unbiased for the sum over all masks.

    The first `listed` are all that exist of their orders. The rest are independent draws.
    """

    rows: np.ndarray
    weights: np.ndarray
    listed: int

    @cached_property
    def orders(self) -> np.ndarray:
        return np.count_nonzero(self.rows, axis=1)

    @cached_property
    def _members(self) -> list[np.ndarray]:
        """For each order, a table of the bits in each of its masks."""
        blocks = np.split(self.rows, np.flatnonzero(np.diff(self.orders)) + 1)
        return [np.nonzero(block)[1].reshape(len(block), -1) for block in blocks]

    def parities(self, bits: Bits) -> np.ndarray:
        """The mean of (-1)^(a.x) over the shots, for each mask a."""
        return subset_parities(bits, self._members)


def subset_parities(bits: Bits, tables: Sequence[np.ndarray]) -> np.ndarray:
    """The mean parity of the columns that each row of each table lists. Column n is all 0."""
    columns, worth = sliced_columns(bits)
    columns = np.pad(columns, [(0, 1), (0, 0)])
    step = max(1, _CHUNK_WORDS // len(worth))
    odd = []
    for members in tables:
        for start in range(0, len(members), step):
            first, *others = members[start : start + step].T
            words = columns[first]
            for other in others:
                words ^= columns[other]
            odd.append(np.bitwise_count(words) @ worth)
    return 1 - 2 * np.concatenate(odd) / bits.total


def choose_masks(n: int, bandwidths: Sequence[float], rng: np.random.Generator) -> Masks:
    """Every mask up to 16 bits. Past that, the low orders in full and a sample of the others."""
    budget = 2**n if n <= ALL_MASKS_BITS else min(_BUDGET, MAX_MASK_CELLS // n)
    room = budget if n <= ALL_MASKS_BITS else budget // 2
    weights = order_weights(n, bandwidths)
    blocks, shares = [np.empty((0, n), np.uint8)], [np.empty(0)]
    order = 1  # the empty mask's parity is 1 for everything
    while order <= n and (count := math.comb(n, order)) <= room:
        blocks.append(np.zeros((count, n), np.uint8))
        np.put_along_axis(blocks[-1], np.array(list(combinations(range(n), order))), 1, axis=1)
        shares.append(np.full(count, weights[order]))
        room, order = room - count, order + 1
    listed = sum(map(len, blocks))
    mass = _order_mass(n, bandwidths)[order:]
    if mass.sum() > 0:
        count = budget - listed
        orders = np.sort(rng.choice(np.arange(order, n + 1), count, p=mass / mass.sum()))
        rows = (np.arange(n) < orders[:, None]).view(np.uint8)
        blocks.append(rng.permuted(rows, axis=1, out=rows))
        shares.append(np.full(count, mass.sum() / count))
    return Masks(np.concatenate(blocks), np.concatenate(shares), listed)


def _order_mass(n: int, bandwidths: Sequence[float]) -> np.ndarray:
    """The weight of all masks of each order together."""
    rates, orders = mask_rates(bandwidths)[:, None], np.arange(n + 1)
    log_counts = np.r_[0, np.cumsum(np.log(orders[:0:-1] / orders[1:]))]
    logs = log_counts + orders * np.log(rates) + (n - orders) * np.log1p(-rates)
    return np.mean(np.exp(logs), axis=0)
