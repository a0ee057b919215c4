"""Set-up for block Gibbs: the graph of free variables, and room for each block's tables."""

import numpy as np

from bornbench.errors import InputError
from bornbench.kernels.block_draws import TINY, BlockPlan, Workspace
from bornbench.kernels.block_plans import Buckets, Neighbours, Scratch, find_borders
from bornbench.kernels.couplings import list_neighbours
from bornbench.kernels.incidence import Incidence
from bornbench.mrf.model import MRF, offsets_of
from bornbench.mrf.scaling import scaled_tables

# Table entries kept between visits, over all blocks.
MAX_KEPT_ENTRIES = 2**24
# A bucket larger than this is too slow to rebuild at every step, so its block must be kept.
MAX_REBUILT_TABLE = 2**16


def neighbours_of(model: MRF, graph: Incidence) -> Neighbours:
    """Each variable's free neighbours."""
    orders = np.diff(model.scope_offsets)
    is_free = np.zeros(model.n, bool)
    is_free[model.free_variables] = True
    found = Neighbours(np.zeros(model.n + 1, np.int64), np.empty(orders @ orders, np.uint32))
    list_neighbours(graph, is_free, np.full(model.n, -1), found)
    return found._replace(variables=found.variables[: found.offsets[-1]])


def new_buckets(offsets: np.ndarray, count: int, max_width: int) -> Buckets:
    """Empty buckets for `count` variables."""
    return Buckets(
        offsets=offsets,
        variables=np.empty(count, np.uint32),
        parents=np.full(count, -1),
        sizes=np.empty(count),
        widths=np.zeros(count, np.uint32),
        separators=np.empty((count, max_width), np.uint32),
    )


def new_scratch(n: int) -> Scratch:
    """Work space for planning blocks among n variables."""
    return Scratch(np.full(n, -1), np.empty((n, 2), np.int64))


def plan_blocks(
    model: MRF,
    graph: Incidence,
    neighbours: Neighbours,
    buckets: Buckets,
    max_kept: int = MAX_KEPT_ENTRIES,
) -> BlockPlan:
    """Lay out the tables, and choose the blocks whose tables are kept for every border state."""
    starts = buckets.offsets[:-1]
    # Every free variable has two states or more, which bounds how many are listed.
    room = len(starts) * (max_kept.bit_length() + 1)
    borders = Neighbours(np.zeros(len(starts) + 1, np.int64), np.empty(room, np.uint32))
    keys = np.empty(len(starts), np.int64)
    marks = np.full(model.n, -1)
    find_borders(neighbours, graph.cardinalities, buckets, max_kept, marks, borders, keys)

    needs = np.add.reduceat(buckets.sizes, starts) * keys
    large = (np.maximum.reduceat(buckets.sizes, starts) > MAX_REBUILT_TABLE) & (
        np.diff(buckets.offsets) > 1
    )
    order = np.lexsort((needs, ~large))
    kept = np.empty(len(starts), bool)
    kept[order] = needs[order].cumsum() <= max_kept
    if (large & ~kept).any():
        raise too_large(np.diff(buckets.offsets)[large].max())
    key_offsets = offsets_of(keys * kept)

    return BlockPlan(
        buckets=buckets,
        table_offsets=offsets_of(buckets.sizes),
        weights=plain_weights(scaled_tables(model)[1]),
        borders=borders,
        key_offsets=np.where(kept, key_offsets[:-1], -1),
        kept_keys=int(key_offsets[-1]),
        kept_entries=int(needs[kept].sum()),
    )


def plain_weights(relative: np.ndarray) -> np.ndarray:
    """`BlockPlan.weights`, from log tables less their peaks."""
    return np.maximum(np.exp(relative), (relative > -np.inf) * (TINY / 2))


def too_large(variables: int) -> InputError:
    """The error for a clique that cannot be redrawn whole."""
    return InputError(
        f"A clique of {variables} variables has too many joint states to redraw at every step. "
        "Use sampler=tuned_block_gibbs, which splits it, or sampler=sweep_gibbs."
    )


def new_workspace(model: MRF, plan: BlockPlan) -> Workspace:
    """Room for the largest block's tables, and for those that are kept."""
    entries = np.diff(plan.table_offsets[plan.buckets.offsets]).max()
    return Workspace(
        tables=np.empty(entries + plan.kept_entries),
        kept_at=np.zeros(plan.kept_keys, np.int32),
        messages=np.empty(entries),
        own=np.empty(model.cardinalities.max()),
        indices=np.empty(entries, np.uint32),
        strides=np.zeros(model.n, np.uint32),
        eliminated=np.zeros(model.n, np.uint8),
        first_child=np.empty(model.n, np.int64),
        next_sibling=np.empty(model.n, np.int64),
    )
