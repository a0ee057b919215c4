"""Blocks of variables, and the tables needed to draw each one exactly by variable elimination.

A block's variables are eliminated in the order in which they joined it. Each has a bucket: a table
over itself and its separator, the later variables of the block that it is tied to by then.
"""

from typing import NamedTuple

import numpy as np

from bornbench.kernels.jit import kernel


class Neighbours(NamedTuple):
    """The graph of the free variables, in compressed rows."""

    offsets: np.ndarray
    variables: np.ndarray


class Buckets(NamedTuple):
    """Block b has the buckets `offsets[b]:offsets[b + 1]`. The other arrays go by bucket."""

    offsets: np.ndarray
    variables: np.ndarray
    parents: np.ndarray  # the bucket of the separator's first variable, or -1
    sizes: np.ndarray  # table entries, as floats because a clique's may be astronomical
    widths: np.ndarray
    separators: np.ndarray  # row k starts with `widths[k]` variables


class Scratch(NamedTuple):
    bucket_of: np.ndarray  # per variable: its latest bucket, or -1
    seen: np.ndarray  # per bucket
    path: np.ndarray


@kernel(_nrt=False)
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

    It enters the separator of every bucket between its neighbours and their roots.
    """
    touched, fits = 0, True
    for link in range(graph.offsets[variable], graph.offsets[variable + 1]):
        bucket = scratch.bucket_of[graph.variables[link]]
        while fits and bucket >= first and not scratch.seen[bucket]:
            scratch.seen[bucket] = True
            scratch.path[touched] = bucket
            touched += 1
            fits = buckets.sizes[bucket] * cardinalities[variable] <= max_table
            bucket = buckets.parents[bucket]
    for index in range(touched):
        bucket = scratch.path[index]
        scratch.seen[bucket] = False
        if fits:
            buckets.separators[bucket, buckets.widths[bucket]] = variable
            buckets.widths[bucket] += 1
            buckets.sizes[bucket] *= cardinalities[variable]
            if buckets.parents[bucket] < 0:
                buckets.parents[bucket] = new
    if fits:
        scratch.bucket_of[variable] = new
        buckets.variables[new] = variable
        buckets.sizes[new] = cardinalities[variable]
    return fits


@kernel(_nrt=False)
def plan_given_blocks(
    graph: Neighbours, cardinalities: np.ndarray, buckets: Buckets, scratch: Scratch
) -> None:
    """Complete `buckets`, whose offsets and variables are set."""
    for block in range(len(buckets.offsets) - 1):
        first = buckets.offsets[block]
        for new in range(first, buckets.offsets[block + 1]):
            variable = np.int64(buckets.variables[new])
            _join(graph, cardinalities, buckets, scratch, first, new, variable, np.inf)


@kernel(_nrt=False)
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
        first, found, tried = new, 1, 0
        frontier[0] = seed
        while tried < found and new - first < max_block:
            best = tried
            for index in range(tried + 1, found):
                if pull[frontier[index]] > pull[frontier[best]]:
                    best = index
            variable = frontier[best]
            frontier[best] = frontier[tried]
            frontier[tried] = variable
            tried += 1
            if _join(graph, cardinalities, buckets, scratch, first, new, variable, max_table):
                new += 1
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


@kernel(_nrt=False)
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
