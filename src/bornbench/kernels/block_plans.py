"""Blocks of variables, and the tables needed to draw each one exactly by variable elimination.

A block's variables are eliminated from the last that joined it to the first. Each has a bucket: a
table over itself and its separator, the earlier variables of the block that it is tied to by then.
"""

from typing import NamedTuple

import numpy as np

from bornbench.kernels.jit import helper, kernel

# A block stops growing once this many neighbours in a row have not fitted.
_PATIENCE = 32


class Neighbours(NamedTuple):
    """The graph of the free variables, in compressed rows."""

    offsets: np.ndarray
    variables: np.ndarray


class Buckets(NamedTuple):
    """Block b has the buckets `offsets[b]:offsets[b + 1]`. The other arrays go by bucket."""

    offsets: np.ndarray
    variables: np.ndarray
    parents: np.ndarray  # the bucket of the separator's latest variable, or -1
    sizes: np.ndarray  # table entries, as floats because a clique's may be astronomical
    widths: np.ndarray
    separators: np.ndarray  # row k starts with `widths[k]` variables


class Scratch(NamedTuple):
    """Work space for growing a block."""

    bucket_of: np.ndarray  # per variable: its latest bucket, or -1
    path: np.ndarray  # the buckets that a join has changed, with their old widths


@helper(allocates=False)
def _parent(buckets: Buckets, scratch: Scratch, bucket: int) -> int:
    parent = -1
    for axis in range(buckets.widths[bucket]):
        parent = max(parent, scratch.bucket_of[buckets.separators[bucket, axis]])
    return parent


@helper(allocates=False)
def _widen(
    buckets: Buckets, cardinalities: np.ndarray, bucket: int, variable: int, max_table: float
) -> bool:
    if buckets.sizes[bucket] * cardinalities[variable] > max_table:
        return False
    buckets.separators[bucket, buckets.widths[bucket]] = variable
    buckets.widths[bucket] += 1
    buckets.sizes[bucket] *= cardinalities[variable]
    return True


@helper(allocates=False)
def _join(
    graph: Neighbours,
    cardinalities: np.ndarray,
    buckets: Buckets,
    scratch: Scratch,
    first: int,
    new: int,
    variable: int,
    max_table: float,
) -> bool:
    """Make `variable` bucket `new` of the block begun at `first`, unless a table would overflow.

    Its separator is its neighbours in the block. Summing it out ties those together, so they
    enter the separator of its parent, and so on upwards while that changes anything.
    """
    buckets.variables[new], buckets.widths[new] = variable, 0
    buckets.sizes[new], fits = cardinalities[variable], True
    for link in range(graph.offsets[variable], graph.offsets[variable + 1]):
        if fits and scratch.bucket_of[graph.variables[link]] >= first:
            fits = _widen(buckets, cardinalities, new, graph.variables[link], max_table)
    bucket, touched = new, 0
    while fits and buckets.widths[bucket] > 1:
        parent = _parent(buckets, scratch, bucket)
        before = buckets.widths[parent]
        scratch.path[touched, 0], scratch.path[touched, 1] = parent, before
        touched += 1
        for axis in range(buckets.widths[bucket]):
            other = buckets.separators[bucket, axis]
            known = other == buckets.variables[parent]
            for held in range(before):
                known |= other == buckets.separators[parent, held]
            if fits and not known:
                fits = _widen(buckets, cardinalities, parent, other, max_table)
        if buckets.widths[parent] == before:
            break
        bucket = parent
    for index in range(touched):
        bucket, before = scratch.path[index, 0], scratch.path[index, 1]
        while not fits and buckets.widths[bucket] > before:
            buckets.widths[bucket] -= 1
            buckets.sizes[bucket] /= cardinalities[
                buckets.separators[bucket, buckets.widths[bucket]]
            ]
        buckets.parents[bucket] = _parent(buckets, scratch, bucket)
    if fits:
        scratch.bucket_of[variable] = new
        buckets.parents[new] = _parent(buckets, scratch, new)
    return fits


@kernel(allocates=False)
def plan_given_blocks(
    graph: Neighbours, cardinalities: np.ndarray, buckets: Buckets, scratch: Scratch
) -> None:
    """Complete `buckets`, whose offsets and variables are set."""
    for block in range(len(buckets.offsets) - 1):
        first = buckets.offsets[block]
        for new in range(first, buckets.offsets[block + 1]):
            variable = np.int64(buckets.variables[new])
            _join(graph, cardinalities, buckets, scratch, first, new, variable, np.inf)


@kernel(allocates=False)
def grow_blocks(
    graph: Neighbours,
    cardinalities: np.ndarray,
    buckets: Buckets,
    scratch: Scratch,
    strengths: np.ndarray,
    seeds: np.ndarray,
    max_block: int,
    max_table: float,
    block: int,
    pull: np.ndarray,
    frontier: np.ndarray,
) -> int:
    """Split `seeds` into blocks numbered from `block` on, and return the next unused number.

    A block starts at the first seed left, and keeps taking the neighbour that is most strongly
    coupled to it, passing over any that would overflow a table. `strengths` runs parallel to
    `graph.variables`, and is positive.
    """
    start = new = buckets.offsets[block]
    for seed in seeds:
        if scratch.bucket_of[seed] >= start:
            continue
        first, found, tried, refused = new, 1, 0, 0
        frontier[0] = seed
        while tried < found and new - first < max_block and refused < _PATIENCE:
            best = tried
            for index in range(tried + 1, found):
                if pull[frontier[index]] > pull[frontier[best]]:
                    best = index
            variable = frontier[best]
            frontier[best] = frontier[tried]
            frontier[tried] = variable
            tried += 1
            refused += 1
            if _join(graph, cardinalities, buckets, scratch, first, new, variable, max_table):
                new, refused = new + 1, 0
                for link in range(graph.offsets[variable], graph.offsets[variable + 1]):
                    other = graph.variables[link]
                    if scratch.bucket_of[other] < start:
                        if pull[other] == 0:
                            frontier[found] = other
                            found += 1
                        pull[other] += strengths[link]
        for index in range(found):
            pull[frontier[index]] = 0
        block += 1
        buckets.offsets[block] = new
    return block


@kernel(allocates=False)
def find_borders(
    graph: Neighbours,
    cardinalities: np.ndarray,
    buckets: Buckets,
    max_states: int,
    marks: np.ndarray,
    borders: Neighbours,
    border_states: np.ndarray,
) -> None:
    """List each block's neighbours and count their joint states, stopping past `max_states`."""
    end = 0
    for block in range(len(buckets.offsets) - 1):
        members = range(buckets.offsets[block], buckets.offsets[block + 1])
        for bucket in members:
            marks[buckets.variables[bucket]] = block
        states = 1
        for bucket in members:
            variable = buckets.variables[bucket]
            for link in range(graph.offsets[variable], graph.offsets[variable + 1]):
                if states > max_states:
                    break
                other = graph.variables[link]
                if marks[other] != block:
                    marks[other] = block
                    borders.variables[end] = other
                    end += 1
                    states *= cardinalities[other]
        borders.offsets[block + 1] = end
        border_states[block] = states
