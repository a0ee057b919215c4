"""Mean field and belief propagation, on any factors.

A per-variable array is flat: variable v's states lie at `starts[v]:starts[v + 1]`. Likewise a
per-link array has the states of `scopes[k]` at `link_starts[k]:link_starts[k + 1]`.
"""

import math

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import kernel


@kernel(_nrt=False, inline="always")
def _log_add(first: float, second: float) -> float:
    high, low = max(first, second), min(first, second)
    return high if low == -np.inf else high + math.log1p(math.exp(low - high))


@kernel(_nrt=False, forceinline=True)
def _contract(
    graph: Incidence,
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
    source, origin = graph.log_tables, graph.table_offsets[factor]
    size = graph.table_offsets[factor + 1] - origin
    inner = 1
    for link in range(graph.scope_offsets[factor + 1] - 1, graph.scope_offsets[factor] - 1, -1):
        states = graph.cardinalities[graph.scopes[link]]
        if link == kept:
            inner = states
            continue
        size = size >> 1 if states == 2 else size // states  # dividing would be most of the cost
        for outer in range(size if inner == 1 else size >> 1 if inner == 2 else size // inner):
            for rest in range(inner):
                total = -np.inf if in_logs else 0.0
                for state in range(states):
                    value = source[origin + (outer * states + state) * inner + rest]
                    weight = vectors[where[link] + state]
                    if in_logs:
                        total = _log_add(total, value + weight)
                    elif weight > 0:  # a state that never occurs does not meet the table's zeros
                        total += weight * value
                work[outer * inner + rest] = total
        source, origin = work, 0
    for entry in range(size):
        work[entry] = source[origin + entry]


@kernel(_nrt=False)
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
            _contract(graph, factor, link, q, where, False, work[0])
            for state in range(states):
                field[state] += work[0, state]
        norm = -np.inf
        for state in range(states):
            norm = _log_add(norm, field[state])
        for state in range(states):
            updated = math.exp(field[state] - norm)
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


@kernel(_nrt=False)
def sum_of_factors(
    graph: Incidence, vectors: np.ndarray, where: np.ndarray, in_logs: bool, work: np.ndarray
) -> float:
    total = 0.0
    for factor in range(len(graph.scope_offsets) - 1):
        _contract(graph, factor, -1, vectors, where, in_logs, work)
        total += work[0]
    return total


@kernel(_nrt=False, inline="always")
def _count_in(beliefs: np.ndarray, at: int, message: float, sign: float) -> None:
    """Row 0 sums the finite log messages and row 1 counts the zeros, so either can be taken out."""
    if message == -np.inf:
        beliefs[1, at] += sign
    else:
        beliefs[0, at] += sign * message


@kernel(_nrt=False)
def gather(
    graph: Incidence,
    factor: int,
    starts: np.ndarray,
    link_starts: np.ndarray,
    beliefs: np.ndarray,
    messages: np.ndarray,
) -> None:
    """Set what the factor hears (`messages[1]`): each belief less what it said (`messages[0]`)."""
    for link in range(graph.scope_offsets[factor], graph.scope_offsets[factor + 1]):
        at = starts[graph.scopes[link]]
        for state in range(link_starts[link + 1] - link_starts[link]):
            said = messages[0, link_starts[link] + state]
            vetoed = beliefs[1, at + state] > (said == -np.inf)
            heard = beliefs[0, at + state] - (0.0 if said == -np.inf else said)
            messages[1, link_starts[link] + state] = -np.inf if vetoed else heard


@kernel(_nrt=False)
def propagate(
    graph: Incidence,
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
    message, or NaN if a message is zero everywhere. Damping 1 changes only what factors hear."""
    change = 0.0
    for factor in order:
        gather(graph, factor, starts, link_starts, beliefs, messages)
        if damping == 1:
            continue
        for link in range(graph.scope_offsets[factor], graph.scope_offsets[factor + 1]):
            _contract(graph, factor, link, messages[1], link_starts, True, work)
            states = link_starts[link + 1] - link_starts[link]
            peak = -np.inf
            for state in range(states):
                peak = max(peak, work[state])
            if peak == -np.inf:
                return np.nan
            for state in range(states):
                old, new = messages[0, link_starts[link] + state], work[state] - peak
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
