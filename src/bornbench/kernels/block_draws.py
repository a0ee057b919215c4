"""Exact draws of a block given the rest: eliminate its variables, then draw them in reverse.

Elimination leaves each bucket holding running totals of its variable's conditional, a row for each
state of the separator. These depend on the block's border alone, so where the border has few
states they are kept, and a later visit only looks them up.
"""

import math
from typing import NamedTuple

import numpy as np

from bornbench.kernels.block_plans import Buckets, Neighbours
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.sites import record

# The product of two weights this small is still a normal float.
TINY = 1e-150


class BlockPlan(NamedTuple):
    """Every block's buckets, and where their tables lie."""

    buckets: Buckets
    table_offsets: np.ndarray  # per bucket: where its table would start if all lay end to end
    weights: np.ndarray  # exp(log_tables) over each factor's peak; under TINY, TINY / 2 or zero
    borders: Neighbours  # per block
    key_offsets: np.ndarray  # per block: its place in `Workspace.kept_at`, or -1 if never kept
    kept_keys: int
    kept_entries: int


class Workspace(NamedTuple):
    """The arrays that drawing a block writes to."""

    tables: np.ndarray  # room for the largest block, then the tables that are kept
    kept_at: np.ndarray  # per block and border state: its place in `tables`, or 0
    messages: np.ndarray
    own: np.ndarray
    indices: np.ndarray
    strides: np.ndarray  # per variable; zero between uses
    eliminated: np.ndarray  # per variable: 1 while in the block, 2 once summed out
    first_child: np.ndarray
    next_sibling: np.ndarray


@helper(allocates=False, forceinline=True)
def _absorb(
    graph: Incidence,
    buckets: Buckets,
    work: Workspace,
    bucket: int,
    table: np.ndarray,
    source: np.ndarray,
    base: int,
    power: float,
    in_logs: bool,
) -> bool:
    """Combine `source`, laid out by `work.strides`, into a bucket's table. True on underflow.

    Logs are first multiplied by `power`.
    """
    indices, filled = work.indices, 1
    indices[0] = base
    variable = buckets.variables[bucket]
    for axis in range(buckets.widths[bucket] + 1):
        if axis:
            variable = buckets.separators[bucket, axis - 1]
        stride, size = work.strides[variable], graph.cardinalities[variable]
        work.strides[variable] = 0
        for index in range(np.uint64(filled * (size - 1))):
            indices[np.uint64(filled) + index] = indices[index] + stride
        filled *= size
    tiny = False
    for index in range(len(table)):
        if in_logs:
            table[index] += power * source[indices[index]]
        else:
            table[index] *= source[indices[index]]
            tiny |= (table[index] > 0) & (table[index] < TINY)
    return tiny


@helper(allocates=False, forceinline=True)
def _sum_out(table: np.ndarray, own: np.ndarray, message: np.ndarray, in_logs: bool) -> bool:
    """Turn each row, times `own`, into running totals, and send its sum. True on underflow."""
    size, rows, largest, tiny = len(own), len(table) // len(own), 0.0, False
    for row in range(rows):
        total, peak = 0.0, -1e308  # finite, so that an impossible row sums to zero and not NaN
        if in_logs:
            for value in range(size):
                peak = max(peak, table[row * size + value] + own[value])
        for value in range(size):
            entry = table[np.uint64(row * size + value)]
            total += math.exp(entry + own[value] - peak) if in_logs else entry * own[value]
            table[np.uint64(row * size + value)] = total
        message[row] = peak + np.log(total) if in_logs else total
        largest = max(largest, total)
        tiny |= (total > 0) & (total < TINY)
    if not in_logs:
        scale = 1 / largest
        for row in range(rows):
            message[row] *= scale
    return tiny


@helper(allocates=False)
def _eliminate(
    graph: Incidence,
    plan: BlockPlan,
    work: Workspace,
    block: int,
    beta: float,
    state: np.ndarray,
    at: int,
    in_logs: bool,
) -> bool:
    """Write the block's tables at `at`. Plain weights are faster; False if they underflowed."""
    buckets = plan.buckets
    first, last = buckets.offsets[block], buckets.offsets[block + 1]
    origin, tiny = plan.table_offsets[first], False
    factors = graph.log_tables if in_logs else plan.weights
    for bucket in range(first, last):
        work.eliminated[buckets.variables[bucket]] = 1
        work.first_child[bucket - first] = -1
    for bucket in range(last - 1, first - 1, -1):
        variable = buckets.variables[bucket]
        size = graph.cardinalities[variable]
        start, end = plan.table_offsets[bucket] - origin, plan.table_offsets[bucket + 1] - origin
        table, own = work.tables[at + start : at + end], work.own[:size]
        for index in range(len(table)):
            table[index] = 0.0 if in_logs else 1.0
        for value in range(size):
            own[value] = table[0]

        for link in range(graph.link_offsets[variable], graph.link_offsets[variable + 1]):
            factor = graph.link_factors[link]
            places = range(graph.scope_offsets[factor], graph.scope_offsets[factor + 1])
            base, inside, taken = graph.table_offsets[factor], 0, False
            for place in places:
                other = graph.scopes[place]
                inside += work.eliminated[other]
                taken |= work.eliminated[other] == 2
                if not work.eliminated[other]:
                    base += state[other] * np.int64(graph.scope_strides[place])
            if inside == 1:  # a factor of this variable alone, given the border
                for value in range(size):
                    entry = factors[np.uint64(base + value * graph.link_strides[link])]
                    own[value] = own[value] + beta * entry if in_logs else own[value] * entry
                    tiny |= (own[value] > 0) & (own[value] < TINY)
            elif not taken:
                for place in places:
                    other = graph.scopes[place]
                    work.strides[other] = graph.scope_strides[place] * work.eliminated[other]
                tiny |= _absorb(graph, buckets, work, bucket, table, factors, base, beta, in_logs)

        child = work.first_child[bucket - first]
        while child >= 0:
            stride = 1
            for axis in range(buckets.widths[child]):
                work.strides[buckets.separators[child, axis]] = stride
                stride *= graph.cardinalities[buckets.separators[child, axis]]
            base = plan.table_offsets[child] - origin
            tiny |= _absorb(graph, buckets, work, bucket, table, work.messages, base, 1.0, in_logs)
            child = work.next_sibling[child - first]

        tiny |= _sum_out(table, own, work.messages[start:end], in_logs)
        work.eliminated[variable] = 2
        if buckets.parents[bucket] >= 0:
            work.next_sibling[bucket - first] = work.first_child[buckets.parents[bucket] - first]
            work.first_child[buckets.parents[bucket] - first] = bucket
    for bucket in range(first, last):
        work.eliminated[buckets.variables[bucket]] = 0
    return in_logs or not tiny


@helper(allocates=False, forceinline=True)
def redraw_blocks(
    graph: Incidence,
    plan: BlockPlan,
    work: Workspace,
    first_block: int,
    last_block: int,
    beta: float,
    unused: int,
    rng: np.random.Generator,
    state: np.ndarray,
) -> int:
    """Redraw some blocks under P^beta, for which `plan.weights` and any kept tables must be.

    Newly kept tables go into `work.tables` from `unused` on. Returns where they end.
    """
    buckets, borders, sizes, tables = plan.buckets, plan.borders, graph.cardinalities, work.tables
    for block in range(first_block, last_block):
        first, last = buckets.offsets[block], buckets.offsets[block + 1]
        origin, at, key = plan.table_offsets[first], 0, plan.key_offsets[block]
        if key >= 0:
            stride = 1
            for place in range(borders.offsets[block], borders.offsets[block + 1]):
                other = borders.variables[np.uint64(place)]
                key += state[other] * stride
                stride *= sizes[other]
            at = work.kept_at[key]
        if at == 0:
            if key >= 0:
                at = work.kept_at[key] = unused
                unused += plan.table_offsets[last] - origin
            for in_logs in False, True:
                if _eliminate(graph, plan, work, block, beta, state, at, in_logs):
                    break
        for bucket in range(np.uint64(first), np.uint64(last)):
            variable = buckets.variables[bucket]
            size = stride = sizes[variable]
            row = at + plan.table_offsets[bucket] - origin
            for axis in range(buckets.widths[bucket]):
                other = buckets.separators[bucket, axis]
                row += state[other] * stride
                stride *= sizes[other]
            target = rng.random() * tables[np.uint64(row + size - 1)]
            new = np.int64(tables[np.uint64(row)] <= target)
            for value in range(1, size - 1):
                new += tables[row + value] <= target
            state[variable] = new
    return unused


@kernel(allocates=False)
def run_blocks(
    graph: Incidence,
    plan: BlockPlan,
    work: Workspace,
    group_offsets: np.ndarray,
    in_turn: bool,
    burn_in: int,
    thin: int,
    rng: np.random.Generator,
    states: np.ndarray,
    out: np.ndarray,
) -> int:
    """A step redraws the blocks of a random group, or the next. Returns the variables redrawn."""
    updates, unused = 0, len(work.messages)
    for chain in range(len(states)):
        state, step, groups = states[chain], 0, len(group_offsets) - 1
        for draw in range(out.shape[1]):
            for _ in range(thin if draw else burn_in + thin):
                group = np.uint64(step % groups) if in_turn else np.uint64(rng.random() * groups)
                step += 1
                first, last = group_offsets[group], group_offsets[group + 1]
                unused = redraw_blocks(graph, plan, work, first, last, 1.0, unused, rng, state)
                updates += plan.buckets.offsets[last] - plan.buckets.offsets[first]
            record(state, out[chain, draw])
    return updates
