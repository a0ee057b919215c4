"""Exact draws of blocks that are trees, in a binary pairwise model: a message is one number."""

import math

import numpy as np

from bornbench.kernels.block_plans import Buckets
from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.sites import record


@helper(allocates=False, forceinline=True)
def _redraw_tree(
    model: tuple[np.ndarray, ...],
    buckets: Buckets,
    block: int,
    work: np.ndarray,
    rng: np.random.Generator,
    state: np.ndarray,
) -> None:
    """A row of `work` has P(1) under a parent at 0 and at 1, then the children's log-odds."""
    fields, offsets, neighbours, weights = model
    first, last = buckets.offsets[block], buckets.offsets[block + 1]
    variables, parents = buckets.variables[first:last], buckets.parents[first:last]
    for place in range(len(variables)):
        state[variables[place]] = 0  # so that only the border adds to a field
        work[place, 2] = 0.0
    for place in range(len(variables) - 1, -1, -1):
        variable, parent = variables[place], np.uint64(max(parents[place] - first, 0))
        field, coupling = fields[variable] + work[place, 2], 0.0
        for link in range(offsets[variable], offsets[variable + 1]):
            field += weights[link] * state[neighbours[link]]
            coupling += weights[link] * (neighbours[link] == variables[parent])
        raised = field + coupling
        low, high = math.exp(-abs(field)), math.exp(-abs(raised))
        work[place, 0] = max(low, np.float64(field > 0)) / (1 + low)
        work[place, 1] = max(high, np.float64(raised > 0)) / (1 + high)
        work[parent, 2] += max(raised, 0.0) - max(field, 0.0) + math.log((1 + high) / (1 + low))
    for place in range(len(variables)):
        above = state[variables[np.uint64(max(parents[place] - first, 0))]]
        state[variables[place]] = rng.random() < work[place, above]


@kernel(allocates=False)
def run_trees(
    model: tuple[np.ndarray, ...],
    buckets: Buckets,
    group_offsets: np.ndarray,
    work: np.ndarray,
    burn_in: int,
    thin: int,
    rng: np.random.Generator,
    states: np.ndarray,
    out: np.ndarray,
) -> None:
    """A step redraws the blocks of a random group. A block's first variable is its root."""
    for chain in range(len(states)):
        for draw in range(out.shape[1]):
            for _ in range(thin if draw else burn_in + thin):
                group = int(rng.random() * (len(group_offsets) - 1))
                for block in range(group_offsets[group], group_offsets[group + 1]):
                    _redraw_tree(model, buckets, block, work, rng, states[chain])
            record(states[chain], out[chain, draw])
