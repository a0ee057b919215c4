"""The search for an order in which a model's variables are cheap to sum out.

The cheapest wins among the given numbering, Cuthill-McKee, min-fill and its seeded variations.
"""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from bornbench.errors import InputError
from bornbench.kernels.elimination import eliminate
from bornbench.mrf.model import MRF

# A search is dropped at this width: its one table would hold at least 2^41 entries.
_HOPELESS_WIDTH = 40
# Placing one edge in a search takes about as long as filling this many table entries.
_ENTRIES_PER_EDGE = 150
_MAX_SEARCHED_EDGES = 1_500_000
# Below this size, weighing up a sweep takes longer than it could save.
_SMALL_MODEL_BITS = 16
_PATCH_VARIABLES = 20_000


class TooWideError(InputError):
    """Exact inference would need more memory or time than allowed."""


class Elimination(NamedTuple):
    """Step k sums out `order[k]`, whose neighbours are `separators[offsets[k]:offsets[k + 1]]`."""

    order: np.ndarray
    offsets: np.ndarray
    separators: np.ndarray
    entries: float

    @property
    def width(self) -> int:
        return int(np.diff(self.offsets).max())


class _CostedOrder(NamedTuple):
    log2_entries: float
    width: int
    order: np.ndarray


def too_wide(width: int, log2_entries: float, max_entries: int) -> TooWideError:
    """The error for an elimination order that needs too large tables."""
    return TooWideError(
        f"The model is too wide for exact inference: the best elimination order found has width "
        f"{width:,} and needs 2^{log2_entries:.1f} table entries; the limit is {max_entries:,} "
        f"(2^{np.log2(max_entries):.3g}). Use a smaller or sparser model, or an MCMC sampler."
    )


def ranks_of(order: np.ndarray) -> np.ndarray:
    """The inverse permutation: each variable's place in the order."""
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return rank


def find_elimination(model: MRF, max_entries: int) -> Elimination:
    """The cheapest of a sweep across the graph, min-fill, and seeded variations of min-fill.

    The search takes a fraction of the time that the tables will, and uses no table's values.
    """
    n, (edges, bits) = model.n, _graph(model)
    if model.log2_states <= _SMALL_MODEL_BITS and (
        best := _search(edges, bits, max_entries + 0.5, max_entries)
    ):
        return best
    sweep, best = _sweep(np.arange(n), edges, bits), None
    bound = 2.0 ** min(sweep.log2_entries, 1000)
    run_cost = _ENTRIES_PER_EDGE * (n + len(edges))
    if bound > min(run_cost, max_entries) and not _is_hopeless(edges, bits):
        best = _search(edges, bits, bound, max_entries)
        if (best.entries if best else bound) > min(max(run_cost, 2**22), max_entries):
            sweep = min(sweep, _sweep(banded_order(n, edges), edges, bits), key=itemgetter(0))
    if not best or np.log2(best.entries) > sweep.log2_entries:
        return _follow(sweep, edges, bits, max_entries)
    if round(best.entries) > max_entries:
        raise too_wide(best.width, np.log2(best.entries), max_entries)
    return best


def sweep_elimination(model: MRF, max_entries: int) -> Elimination:
    """The narrower of two sweeps. On a lattice it has smaller tables than min-fill, but more."""
    edges, bits = _graph(model)
    orders = np.arange(model.n), banded_order(model.n, edges)
    sweep = min((_sweep(order, edges, bits) for order in orders), key=itemgetter(1))
    return _follow(sweep, edges, bits, max_entries)


def _graph(model: MRF) -> tuple[np.ndarray, np.ndarray]:
    """The edges between variables that have a choice of state, and each variable's bits."""
    edges, bits = model.edges, np.log2(model.cardinalities)
    return edges if bits.all() else edges[(bits[edges] > 0).all(axis=1)], bits


def _follow(
    sweep: _CostedOrder, edges: np.ndarray, bits: np.ndarray, max_entries: int
) -> Elimination:
    if sweep.log2_entries > np.log2(max_entries) + 1e-9:
        raise too_wide(sweep.width, sweep.log2_entries, max_entries)
    n = len(bits)
    return _eliminated(edges, bits, sweep.order, np.zeros(n), 0.0, n, np.inf)


def _eliminated(edges: np.ndarray, bits: np.ndarray, *settings: Any) -> Elimination:
    return Elimination(*eliminate(edges, bits, *settings))


def _sweep(order: np.ndarray, edges: np.ndarray, bits: np.ndarray) -> _CostedOrder:
    """Bound an order's cost by its frontier, without eliminating anything."""
    rank = ranks_of(order)
    first_touched = rank.copy()
    one, other = edges.T
    np.minimum.at(first_touched, one, rank[other])
    np.minimum.at(first_touched, other, rank[one])
    n = len(order)
    widths = np.cumsum(np.bincount(first_touched, minlength=n) - 1)
    clique_bits = np.cumsum(np.bincount(first_touched, bits, n) - bits[order]) + bits[order]
    peak = clique_bits.max()
    return _CostedOrder(peak + np.log2(np.exp2(clique_bits - peak).sum()), int(widths.max()), order)


def banded_order(n: int, edges: np.ndarray) -> np.ndarray:
    """Cuthill and McKee's order, which keeps the ends of each edge close together."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    graph = csr_array((np.ones(len(edges), dtype=np.int8), tuple(edges.T)), shape=(n, n))
    return reverse_cuthill_mckee(graph)[::-1].astype(np.int64)


def _is_hopeless(edges: np.ndarray, bits: np.ndarray) -> bool:
    """Whether a part of the graph already defeats min-fill, which spares a search of the whole."""
    n, size = len(bits), _PATCH_VARIABLES
    if _has_dense_core(n, edges):
        return True
    if n < 3 * size:
        return False
    ranked = ranks_of(banded_order(n, edges))[edges]
    patch = np.sort(ranked[(ranked < size).all(axis=1)], axis=1)
    return _search(patch, np.ones(size), np.inf, 0) is None


def _has_dense_core(n: int, edges: np.ndarray) -> bool:
    """A subgraph with w edges per variable makes every order at least w wide."""
    for _ in range(4):
        degrees = np.bincount(edges.ravel(), minlength=n)
        if len(edges) > _HOPELESS_WIDTH * np.count_nonzero(degrees):
            return True
        edges = edges[(degrees[edges] > _HOPELESS_WIDTH).all(axis=1)]
    return False


def _search(
    edges: np.ndarray, bits: np.ndarray, bound: float, max_entries: int
) -> Elimination | None:
    n, best, searched = len(bits), None, 0
    ties, handicaps, size_weight = np.arange(n), np.ones(n), 0.0
    while True:
        found = _eliminated(edges, bits, ties, handicaps, size_weight, _HOPELESS_WIDTH, bound)
        if found.entries < bound:
            best, bound = found, found.entries
        searched += 100 + n + max(len(edges), len(best.separators) if best else 0)
        out_of_reach = bound > max_entries * 2**10
        if out_of_reach or searched > min(bound / _ENTRIES_PER_EDGE / 2, _MAX_SEARCHED_EDGES):
            return best
        rng = np.random.default_rng(searched)
        ties = rng.permutation(n)
        handicaps = 1 + rng.random() * rng.random(n)
        size_weight = rng.choice([0.0, 0.1, 1.0])
