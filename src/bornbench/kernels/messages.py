"""Mean field and belief propagation, on any factors.

A per-variable array is flat: variable v's states lie at `starts[v]:starts[v + 1]`. Likewise a
per-link array has the states of `scopes[k]` at `link_starts[k]:link_starts[k + 1]`.
"""

import math

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.junction_tree import LOG_TINY


@helper(allocates=False, forceinline=True)
def _log_sum(values: np.ndarray, step: int, weights: np.ndarray) -> float:
    """log-sum-exp of `values[::step] + weights`."""
    peak, total = -np.inf, 0.0
    for state in range(len(weights)):
        peak = max(peak, values[state * step] + weights[state])
    if peak == -np.inf:
        return peak
    for state in range(len(weights)):
        total += math.exp(values[state * step] + weights[state] - peak)
    return peak + math.log(total)


@helper(allocates=False, forceinline=True, fastmath={"reassoc", "contract"})
def _weighted_sum(
    source: np.ndarray, first: int, step: int, vectors: np.ndarray, at: int, states: int
) -> float:
    """A state that never occurs does not meet a log table's zeros."""
    total = 0.0
    for state in range(states):
        weight = vectors[np.uint64(at + state)]
        term = weight * source[np.uint64(first + state * step)]
        total += term if weight > 0 else 0.0
    return total


@helper(allocates=False, forceinline=True)
def _contract(
    graph: Incidence,
    tables: np.ndarray,
    factor: int,
    kept: int,
    vectors: np.ndarray,
    where: np.ndarray,
    in_logs: bool,
    work: np.ndarray,
) -> None:
    """Sum the factor's table against `vectors[where[link]:]` over every link but `kept`.

    With `in_logs` it is a log-sum-exp of table + vectors, else the table's expectation under the
    vectors. The result is at the start of `work`.
    """
    source, origin = tables, graph.table_offsets[factor]
    size = graph.table_offsets[factor + 1] - origin
    inner, moved = 1, False
    for link in range(graph.scope_offsets[factor + 1] - 1, graph.scope_offsets[factor] - 1, -1):
        place = np.uint64(link)
        states, at = graph.cardinalities[graph.scopes[place]], where[place]
        if link == kept:
            inner = states
            continue
        # The table's shape is now (outer, states, inner), and `size` counts what remains of it.
        left, first, size = origin + size, origin, 0
        while first < left:
            for rest in range(inner):
                if in_logs:
                    total = _log_sum(source[first + rest :], inner, vectors[at : at + states])
                else:
                    total = _weighted_sum(source, first + rest, inner, vectors, at, states)
                work[np.uint64(size + rest)] = total
            first, size = first + states * inner, size + inner
        source, origin, moved = work, 0, True
    if not moved:
        for entry in range(size):
            work[entry] = source[np.uint64(origin + entry)]


@kernel(allocates=False)
def mean_field_sweep(
    graph: Incidence,
    starts: np.ndarray,
    where: np.ndarray,
    q: np.ndarray,
    stale: np.ndarray,
    tolerance: float,
    work: np.ndarray,
) -> float:
    """Give each stale variable in turn its best marginal. Returns the largest change.

    A change past `tolerance` makes the neighbours stale. Most of a large model settles early, and
    is then left alone. `work` has two rows; `where` is `starts[scopes]`.
    """
    largest = 0.0
    field = work[1]
    for variable in range(len(graph.cardinalities)):
        if not stale[variable]:
            continue
        states, change = graph.cardinalities[variable], 0.0
        for state in range(states):
            field[state] = 0.0
        for place in range(graph.link_offsets[variable], graph.link_offsets[variable + 1]):
            factor = np.int64(graph.link_factors[place])
            link = graph.scope_offsets[factor]
            while graph.scopes[link] != variable:
                link += 1
            _contract(graph, graph.log_tables, factor, link, q, where, False, work[0])
            for state in range(states):
                field[state] += work[0, state]
        peak, total = -np.inf, 0.0
        for state in range(states):
            peak = max(peak, field[state])
        for state in range(states):
            field[state] = math.exp(field[state] - peak)
            total += field[state]
        for state in range(states):
            updated = field[state] / total
            change = max(change, abs(updated - q[starts[variable] + state]))
            q[starts[variable] + state] = updated
        if change > tolerance:
            for place in range(graph.link_offsets[variable], graph.link_offsets[variable + 1]):
                factor = np.int64(graph.link_factors[place])
                for link in range(graph.scope_offsets[factor], graph.scope_offsets[factor + 1]):
                    stale[graph.scopes[link]] = True
        stale[variable] = False
        largest = max(largest, change)
    return largest


@kernel(allocates=False)
def _total_factors(
    graph: Incidence,
    vectors: np.ndarray,
    where: np.ndarray,
    in_logs: bool,
    work: np.ndarray,
    totals: np.ndarray,
) -> None:
    for factor in range(len(totals)):
        _contract(graph, graph.log_tables, factor, -1, vectors, where, in_logs, work)
        totals[factor] = work[0]


def factor_totals(
    graph: Incidence, vectors: np.ndarray, where: np.ndarray, in_logs: bool
) -> np.ndarray:
    """Each factor's table, summed against the vectors of all its links."""
    sizes = np.diff(graph.table_offsets)
    totals = np.empty(len(sizes))
    _total_factors(graph, vectors, where, in_logs, np.empty(sizes.max(initial=1)), totals)
    return totals


@helper(allocates=False, forceinline=True)
def _count_in(beliefs: np.ndarray, at: int, message: float, sign: float) -> None:
    """Row 0 sums the finite log messages and row 1 counts the zeros, so either can be taken out."""
    if message == -np.inf:
        beliefs[1, at] += sign
    else:
        beliefs[0, at] += sign * message


@helper(allocates=False, forceinline=True)
def _gather(
    graph: Incidence,
    factor: int,
    starts: np.ndarray,
    link_starts: np.ndarray,
    beliefs: np.ndarray,
    messages: np.ndarray,
) -> None:
    """Set a factor's incoming messages (`messages[1]`): each belief less its outgoing one."""
    for link in range(graph.scope_offsets[factor], graph.scope_offsets[factor + 1]):
        at = starts[graph.scopes[link]]
        for state in range(link_starts[link + 1] - link_starts[link]):
            outgoing = messages[0, link_starts[link] + state]
            vetoed = beliefs[1, at + state] > (outgoing == -np.inf)
            incoming = beliefs[0, at + state] - (0.0 if outgoing == -np.inf else outgoing)
            messages[1, link_starts[link] + state] = -np.inf if vetoed else incoming


@helper(allocates=False, forceinline=True)
def _leave_logs(first: int, last: int, link_starts: np.ndarray, messages: np.ndarray) -> float:
    """Put these links' incoming messages in `messages[2]` as plain weights, each with a peak of 1.

    Returns the log of the least positive product of one weight from each link.
    """
    floor, incoming, plain = 0.0, messages[1], messages[2]
    for link in range(first, last):
        slots = range(np.uint64(link_starts[link]), np.uint64(link_starts[link + 1]))
        peak, least = -1e308, 0.0  # finite, so that all zeros stay zeros
        for slot in slots:
            peak = max(peak, incoming[slot])
        for slot in slots:
            gap = incoming[slot] - peak
            plain[slot] = math.exp(gap)
            least = min(least, gap if gap > -np.inf else 0.0)
        floor += least
    return floor


@kernel(allocates=False)
def propagate(
    graph: Incidence,
    weights: np.ndarray,
    floors: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    link_starts: np.ndarray,
    beliefs: np.ndarray,
    messages: np.ndarray,
    damping: float,
    lowest: float,
    work: np.ndarray,
) -> float:
    """Update the messages of these factors in turn. Returns the largest relative change in a log
    message, or NaN if a message is zero everywhere. Damping 1 changes only incoming messages.

    `weights` are the tables as plain weights with a peak of 1, and `floors` the log of each one's
    least positive entry. They are much faster than logs, and serve wherever nothing can underflow.
    """
    change = 0.0
    for factor in order:
        _gather(graph, factor, starts, link_starts, beliefs, messages)
        if damping == 1:
            continue
        first, last = graph.scope_offsets[factor], graph.scope_offsets[factor + 1]
        in_logs = (
            last - first < 2
            or floors[factor] + _leave_logs(first, last, link_starts, messages) < LOG_TINY
        )
        tables, incoming = (graph.log_tables, messages[1]) if in_logs else (weights, messages[2])
        for link in range(first, last):
            _contract(graph, tables, factor, link, incoming, link_starts, in_logs, work)
            states = link_starts[link + 1] - link_starts[link]
            peak = -np.inf
            for state in range(states):
                peak = max(peak, work[state])
            if peak == (-np.inf if in_logs else 0.0):
                return np.nan
            for state in range(states):
                old = messages[0, link_starts[link] + state]
                new = work[state] - peak if in_logs else np.log(work[state] / peak)
                if old == -np.inf:
                    continue
                if new == -np.inf:
                    change = max(change, 1.0)
                else:
                    new = max(new, lowest)
                    change = max(change, abs(new - old) / (1 - new))
                    new += damping * (old - new)
                at = starts[graph.scopes[link]] + state
                _count_in(beliefs, at, old, -1.0)
                _count_in(beliefs, at, new, 1.0)
                messages[0, link_starts[link] + state] = new
    return change
