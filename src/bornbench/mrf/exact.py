"""Exact inference: ln Z, marginals, entropy and independent draws."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from bornbench.errors import require_at_least
from bornbench.mrf.elimination import (
    Elimination,
    TooWideError,
    find_elimination,
    sweep_elimination,
    too_wide,
)
from bornbench.mrf.enumeration import log_weights
from bornbench.mrf.junction_tree import CliqueTree
from bornbench.mrf.model import MRF
from bornbench.mrf.repulsive import repulsive_log_partition
from bornbench.mrf.zero_field import as_zero_field, solve_zero_field

__all__ = ["MAX_ENTRIES", "Solution", "TooWideError", "log_partition", "mean_log_weight", "solve"]

MAX_ENTRIES = 2**28
# ln Z alone discards each table after use, so it may pass through this many times as many entries.
_TURNOVER = 16
_MAX_SETS = 2**23
_ENUMERATED_BITS = 14  # up to here, listing the states is quicker than planning a tree
# Up to this many table entries a variable, a tree is quicker than a Pfaffian.
_NARROW_ENTRIES = 2**14


class Solution:
    """What `solve` returns: `log_z`, `marginals`, `entropy_bits`, `width` and `sample`.

    It has `mean_log_weight` too. Each is computed when first read.

    Args:
        model: The MRF.
        max_entries: The most table entries in all.
    """

    def __init__(self, model: MRF, max_entries: int) -> None:
        self._model, self._max_entries = model, max_entries

    @property
    def width(self) -> int:
        """The largest number of neighbours that a variable has when it is summed out."""
        return self._elimination.width

    @cached_property
    def log_z(self) -> float:
        return self._collected[1]

    @cached_property
    def marginals(self) -> np.ndarray:
        """P(x_i = s) at [i, s], padded with zeros to the largest cardinality."""
        return self._tree.distribute(with_entropy=False)[0]

    @cached_property
    def entropy_bits(self) -> float:
        self.marginals, entropy = self._tree.distribute(with_entropy=True)
        return entropy / math.log(2)

    @property
    def mean_log_weight(self) -> float:
        return self.log_z - self.entropy_bits * math.log(2)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Exact independent draws, with shape (count, n)."""
        require_at_least(0, count=count)
        return self._tree.sample(count, rng)

    @cached_property
    def _elimination(self) -> Elimination:
        return find_elimination(self._model, self._max_entries)

    @cached_property
    def _collected(self) -> tuple[CliqueTree, float]:
        tree = CliqueTree(self._model, self._elimination)
        return tree, tree.collect(keep=True)

    @property
    def _tree(self) -> CliqueTree:
        return self._collected[0]


class _Listed(Solution):
    """A small model, from the table of its states. Only `width` and `sample` need a tree."""

    @cached_property
    def log_z(self) -> float:
        self._logs = log_weights(self._model)
        peak = self._logs.max()
        self._logs -= peak
        self._table = np.exp(self._logs)
        self._total = self._table.sum()
        return float(peak + np.log(self._total))

    @cached_property
    def marginals(self) -> np.ndarray:
        sizes, table = self._model.cardinalities, self._table
        marginals = np.zeros((len(sizes), sizes.max()))
        for row, size in zip(marginals[::-1], sizes[::-1].tolist(), strict=True):
            table = table.reshape(size, -1)
            np.add.reduce(table, axis=1, out=row[:size])
            table = np.add.reduce(table)
        return marginals / marginals.sum(axis=1, keepdims=True)

    @cached_property
    def entropy_bits(self) -> float:
        possible = self._table > 0
        mean_log = self._table[possible] @ self._logs[possible] / self._total
        return float(np.log(self._total) - mean_log) / math.log(2)


def solve(model: MRF, max_entries: int = MAX_ENTRIES) -> Solution:
    """Exact inference by junction tree (Lauritzen and Spiegelhalter 1988), or by enumeration.

    Args:
        model: The MRF.
        max_entries: The most table entries in all.

    Returns:
        ln Z, the marginals, the entropy and exact draws.

    Raises:
        TooWideError: Before any table is made, if they would exceed the limit.
    """
    max_entries = _checked_limit(max_entries)
    if model.n * (most := int(model.cardinalities.max())) > MAX_ENTRIES:
        raise TooWideError(
            f"The marginals of {model.n:,} variables with up to {most:,} states need over "
            f"{MAX_ENTRIES:,} entries. Use fewer states or variables."
        )
    # A tree holds under twice as many entries as the table, so then it fits too.
    solution = (_Listed if _is_small(model, max_entries / 2) else Solution)(model, max_entries)
    _ = solution.log_z  # refuses a model that is too wide, or has Z = 0
    return solution


def log_partition(model: MRF, max_entries: int = MAX_ENTRIES) -> float:
    """ln Z alone, by variable elimination (Dechter 1999). It reaches further than `solve`.

    A wide model with no field, planar or a uniform torus, goes to `solve_zero_field`.

    Args:
        model: The MRF.
        max_entries: The most table entries held at once.

    Returns:
        The natural logarithm of the partition function.
    """
    max_entries = _checked_limit(max_entries)
    if _is_small(model, max_entries):
        return _Listed(model, max_entries).log_z
    return _by_either("log_z", model, max_entries, lambda: _eliminated(model, max_entries))


def mean_log_weight(model: MRF) -> float:
    """The exact mean of `model.log_weight`, by `solve` or `solve_zero_field`."""
    return _by_either("mean_log_weight", model, MAX_ENTRIES, lambda: solve(model).mean_log_weight)


def _by_either(name: str, model: MRF, max_entries: int, by_tree: Callable[[], float]) -> float:
    """The zero-field solution's figure of this name, unless the tree is quicker or the only way."""
    if as_zero_field(model) is None or _fits(model, min(max_entries, _NARROW_ENTRIES * model.n)):
        return by_tree()
    try:
        return getattr(solve_zero_field(model), name)
    except TooWideError as refusal:
        try:
            return by_tree()
        except TooWideError as wide:
            raise TooWideError(f"{wide} {refusal}") from None


def _fits(model: MRF, max_entries: int) -> bool:
    try:
        find_elimination(model, min(max_entries, MAX_ENTRIES))
    except TooWideError:
        return False
    return True


def _eliminated(model: MRF, max_entries: int) -> float:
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


def _is_small(model: MRF, max_entries: float) -> bool:
    return model.log2_states <= min(_ENUMERATED_BITS, math.log2(max_entries))


def _checked_limit(max_entries: int) -> int:
    require_at_least(1, max_entries=max_entries)
    return min(max_entries, 2**32)  # the kernels index a table with 32 bits
