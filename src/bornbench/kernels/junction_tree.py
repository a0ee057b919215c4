"""Passes over a tree with one clique for each eliminated variable.

A clique's table has a row for each state of that variable and a column for each state of the
rest. After `collect`, a column is proportional to the variable's conditional distribution.
Terms are the factors followed by the messages, one for each step.
"""

import numpy as np

from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.tables import block_start, locate_term, multiply_terms

LOG_TINY = -650.0  # products above exp(LOG_TINY) keep their full precision
_LANES = 256


@helper(allocates=False)
def _sum_rows(table: np.ndarray, totals: np.ndarray) -> None:
    size = len(totals)
    for column in range(size):
        totals[column] = table[column]
    for start in range(size, len(table), size):
        row = table[start:]
        for column in range(size):
            totals[column] += row[column]


@helper(allocates=False)
def _send_plain(table: np.ndarray, message: np.ndarray) -> tuple[float, float]:
    """Sum and scale to a peak of 1. Returns the logs of the scale and the least positive entry."""
    _sum_rows(table, message)
    # Compared as integers, which vectorises; less one, a zero wraps round to the largest of them.
    high, low, one = np.uint64(0), ~np.uint64(0), np.uint64(1)
    for column in range(len(message)):
        pattern = np.float64(message[column]).view(np.uint64)
        high, low = max(high, pattern), min(low, pattern - one)
    peak, least = np.uint64(high).view(np.float64), np.uint64(low + one).view(np.float64)
    scale = 1 / peak
    for column in range(len(message)):
        message[column] *= scale
    return np.log(peak), np.log(least * scale)


@helper(allocates=False)
def _send_logs(table: np.ndarray, message: np.ndarray) -> tuple[float, float]:
    """The same for a table of logs, which leaves here as plain weights."""
    size, peak = len(message), -np.inf
    for column in range(size):
        top, total = -np.inf, 0.0
        for entry in range(column, len(table), size):
            top = max(top, table[entry])
        for entry in range(column, len(table), size):
            if table[entry] == -np.inf:
                table[entry] = 0.0
            else:
                table[entry] = 1.0 if table[entry] == top else np.exp(table[entry] - top)
            total += table[entry]
        message[column] = top + np.log(total)
        peak = max(peak, message[column])
    for column in range(size):
        message[column] -= peak
    return peak, 0.0


@kernel(allocates=False)
def collect(
    tree: tuple,
    terms: tuple,
    floors: np.ndarray,
    tables: np.ndarray,
    keep: bool,
    in_logs: bool,
    scratch: tuple,
) -> float:
    """Sum out every variable and return ln Z, or NaN if plain weights could underflow.

    `floors` is the log of each term's least positive entry. Unless `keep`, cliques share a table.
    """
    cardinalities, schedule, clique_offsets, cliques, table_offsets, member_offsets, members = tree
    _, _, starts, values = terms
    n_factors = len(floors) - len(schedule)
    log_z = 0.0
    for step in schedule:
        own = members[member_offsets[step] : member_offsets[step + 1]]
        floor = 0.0
        for term in own:
            floor += floors[term]
        if floor < LOG_TINY and not in_logs:
            return np.nan
        clique = cliques[clique_offsets[step] : clique_offsets[step + 1]]
        size = table_offsets[step + 1] - table_offsets[step]
        table = tables[table_offsets[step] if keep else 0 :][:size]
        multiply_terms(table, clique, own, terms, cardinalities, in_logs, scratch)
        message = values[starts[n_factors + step] :][: size // cardinalities[clique[0]]]
        scale, floor = _send_logs(table, message) if in_logs else _send_plain(table, message)
        if scale == -np.inf:
            return scale
        floors[n_factors + step] = floor
        log_z += scale
    return log_z


@kernel(allocates=False, fastmath={"reassoc"})
def distribute(
    tree: tuple,
    terms: tuple,
    tables: np.ndarray,
    work: np.ndarray,
    marginals: np.ndarray,
    with_entropy: bool,
    scratch: tuple,
) -> float:
    """Fill `marginals` and return the entropy in nats. Messages become separators' marginals."""
    cardinalities, schedule, clique_offsets, cliques, table_offsets, member_offsets, members = tree
    scope_offsets, scopes, starts, values = terms
    n_factors = len(starts) - len(schedule)
    axis_of, _, strides, entries = scratch
    entropy = 0.0
    for step in schedule[::-1]:
        clique = cliques[clique_offsets[step] : clique_offsets[step + 1]]
        table = tables[table_offsets[step] : table_offsets[step + 1]]
        rows = cardinalities[clique[0]]
        size = len(table) // rows
        outside, totals = values[starts[n_factors + step] :], work[:size]
        if len(clique) == 1:
            outside[0] = 1.0
        _sum_rows(table, totals)
        if with_entropy:
            for column in range(size):
                if outside[column] > 0:
                    for entry in range(column, len(table), size):
                        share = table[entry] / totals[column]
                        if share > 0 and share < 1:
                            entropy -= outside[column] * share * np.log(share)
        for column in range(size):
            outside[column] = outside[column] / totals[column] if totals[column] > 0 else 0.0
        for row in range(rows):
            weights, belief, mass = table[row * size :], work[row * size :], 0.0
            for column in range(size):
                belief[column] = weights[column] * outside[column]
                mass += belief[column]
            marginals[clique[0], row] = mass
        for axis in range(len(clique)):
            axis_of[clique[-1 - axis]] = axis
        for term in members[member_offsets[step] : member_offsets[step + 1]]:
            if term < n_factors:
                continue
            scope = scopes[scope_offsets[term] : scope_offsets[term + 1]]
            child = term - n_factors
            child_rows = cardinalities[cliques[clique_offsets[child]]]
            target = values[starts[term] :]
            for place in range((table_offsets[child + 1] - table_offsets[child]) // child_rows):
                target[place] = 0.0
            slow, block = locate_term(scope, clique, len(clique), cardinalities, scratch)
            for index in range(len(table) // block):
                part = target[block_start(index, slow, clique, cardinalities, strides) :]
                belief = work[index * block :]
                for place in range(block):
                    part[entries[place]] += belief[place]
    return entropy


@kernel()
def draw_states(
    tree: tuple, tables: np.ndarray, rng: np.random.Generator, states: np.ndarray
) -> None:
    """Fill each row of `states`, from the last variable eliminated back to the first."""
    cardinalities, _, clique_offsets, cliques, table_offsets, _, _ = tree
    count, n = states.shape
    drawn = np.empty((n, min(count, _LANES)), states.dtype)
    columns, levels = np.empty(_LANES, np.uint32), np.empty(_LANES)
    sums = np.empty(_LANES)
    for first in range(0, count, _LANES):
        lanes = min(_LANES, count - first)
        for step in range(n - 1, -1, -1):
            chosen = drawn[cliques[clique_offsets[step]]]
            for lane in range(lanes):
                columns[lane], levels[lane], sums[lane], chosen[lane] = 0, 0.0, 0.0, 0
            size = 1
            for variable in cliques[clique_offsets[step] + 1 : clique_offsets[step + 1]]:
                known, radix = drawn[variable], cardinalities[variable]
                for lane in range(lanes):
                    columns[lane] = columns[lane] * radix + known[lane]
                size *= radix
            for start in range(table_offsets[step], table_offsets[step + 1], size):
                row = tables[start:]
                for lane in range(lanes):
                    levels[lane] += row[columns[lane]]
            for lane in range(lanes):
                levels[lane] *= rng.random()
            for start in range(table_offsets[step], table_offsets[step + 1] - size, size):
                row = tables[start:]
                for lane in range(lanes):
                    sums[lane] += row[columns[lane]]
                    chosen[lane] += sums[lane] <= levels[lane]
        for tile in range(0, n, 64):
            for lane in range(lanes):
                target = states[first + lane, tile : tile + 64]
                for place in range(len(target)):
                    target[place] = drawn[tile + place, lane]
