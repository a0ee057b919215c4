"""Exact inference: ln Z, marginals, entropy and independent draws."""

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from bornbench.errors import require_at_least
from bornbench.mrf.elimination import TooWideError, find_elimination, sweep_elimination, too_wide
from bornbench.mrf.enumeration import log_weights
from bornbench.mrf.junction_tree import CliqueTree
from bornbench.mrf.model import MRF
from bornbench.mrf.repulsive import repulsive_log_partition

__all__ = ["MAX_ENTRIES", "Solution", "TooWideError", "log_partition", "solve"]

MAX_ENTRIES = 2**28
# ln Z alone discards each table after use, so it may pass through this many times as many entries.
_TURNOVER = 16
_MAX_SETS = 2**23
_ENUMERATED_BITS = 14  # up to here, listing the states is quicker than planning a tree


class Solution:
    """What `solve` returns. Marginals and entropy are computed when first read.

    `width` is the largest number of neighbours that a variable had when it was summed out.
    """

    def __init__(self, tree: CliqueTree, width: int) -> None:
        self._tree = tree
        self.width = width
        self.log_z = tree.collect(keep=True)

    @cached_property
    def marginals(self) -> np.ndarray:
        """P(x_i = s) at [i, s], padded with zeros to the largest cardinality."""
        return self._tree.distribute(with_entropy=False)[0]

    @cached_property
    def entropy_bits(self) -> float:
        self.marginals, entropy = self._tree.distribute(with_entropy=True)
        return entropy / math.log(2)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Exact independent draws, with shape (count, n)."""
        require_at_least(0, count=count)
        return self._tree.sample(count, rng)


def solve(model: MRF, max_entries: int = MAX_ENTRIES) -> Solution:
    """Raises TooWideError, before any table is made, if they would exceed `max_entries` in all."""
    max_entries = _checked_limit(max_entries)
    if model.n * (most := int(model.cardinalities.max())) > MAX_ENTRIES:
        raise TooWideError(
            f"The marginals of {model.n:,} variables with up to {most:,} states need over "
            f"{MAX_ENTRIES:,} entries. Use fewer states or variables."
        )
    elimination = find_elimination(model, max_entries)
    return Solution(CliqueTree(model, elimination), elimination.width)


def log_partition(model: MRF, max_entries: int = MAX_ENTRIES) -> float:
    """ln Z alone, with at most `max_entries` held at once. It reaches further than `solve`."""
    max_entries = _checked_limit(max_entries)
    if model.log2_states <= min(_ENUMERATED_BITS, math.log2(max_entries)):
        table = log_weights(model)
        peak = table.max()
        return float(peak + np.log(np.exp(table - peak).sum()))
    is_dense = model.n > 32 and len(model.edges) > 5 * model.n
    if is_dense and (log_z := repulsive_log_partition(model, _MAX_SETS)) is not None:
        return log_z
    elimination = find_elimination(model, _TURNOVER * max_entries)
    tree = CliqueTree(model, elimination)
    if (needed := tree.working_entries) > max_entries:
        with suppress(TooWideError):
            tree = CliqueTree(model, sweep_elimination(model, _TURNOVER * max_entries))
        if tree.working_entries > max_entries:
            raise too_wide(elimination.width, math.log2(needed), max_entries)
    return tree.collect(keep=False)


def _checked_limit(max_entries: int) -> int:
    require_at_least(1, max_entries=max_entries)
    return min(max_entries, 2**32)  # the kernels index a table with 32 bits
