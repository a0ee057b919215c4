"""Products of factor tables, in time proportional to the size of the result."""

import numpy as np

from bornbench.kernels.jit import helper, kernel

_BLOCK = 512


def make_scratch(cardinalities: np.ndarray, n_terms: int) -> tuple[np.ndarray, ...]:
    """Working space for `multiply_terms` and `locate_term`."""
    longest = max(_BLOCK, cardinalities.max())
    return (
        np.zeros(len(cardinalities), np.int64),  # each variable's axis, 0 being the fastest
        np.zeros(n_terms, np.int64),  # the number of fast axes that each term spans
        np.zeros(65, np.int64),  # the current term's stride along each axis
        np.zeros(longest, np.uint32),  # the current term's entry for each place in a block
    )


@helper(allocates=False)
def locate_term(
    scope: np.ndarray, clique: np.ndarray, axes: int, cardinalities: np.ndarray, scratch: tuple
) -> tuple[int, int]:
    """Fill the strides, and the entries for a block of at most `axes` of the fastest axes.

    Returns the number of axes and of places in the block.
    """
    axis_of, _, strides, entries = scratch
    for axis in range(len(clique)):
        strides[axis] = 0
    stride = 1
    for place in range(len(scope) - 1, -1, -1):
        if cardinalities[scope[place]] > 1:
            strides[axis_of[scope[place]]] = stride
            stride *= cardinalities[scope[place]]
    axis, block = 0, 1
    while axis < axes and block * cardinalities[clique[-1 - axis]] <= len(entries):
        for state in range(1, cardinalities[clique[-1 - axis]]):
            for place in range(block):
                entries[state * block + place] = entries[place] + state * strides[axis]
        block *= cardinalities[clique[-1 - axis]]
        axis += 1
    return axis, block


@helper(allocates=False)
def block_start(
    index: int, axis: int, clique: np.ndarray, cardinalities: np.ndarray, strides: np.ndarray
) -> int:
    """The term's entry for the first place in block `index`, whose slower axes begin at `axis`."""
    start = 0
    while index:
        size = cardinalities[clique[-1 - axis]]
        index, state = (index >> 1, index & 1) if size == 2 else divmod(index, size)
        start += state * strides[axis]
        axis += 1
    return start


@helper(allocates=False)
def multiply_terms(
    table: np.ndarray,
    clique: np.ndarray,
    members: np.ndarray,
    terms: tuple,
    cardinalities: np.ndarray,
    in_logs: bool,
    scratch: tuple,
) -> None:
    """Fill `table`, over `clique` with its last variable fastest, with the product of `members`.

    The table grows an axis at a time, and takes each term as soon as it has the term's axes.
    """
    scope_offsets, scopes, starts, values = terms
    axis_of, spans, strides, entries = scratch
    last = len(clique) - 1
    for axis in range(last + 1):
        axis_of[clique[last - axis]] = axis
    for term in members:
        spans[term] = 0
        for variable in scopes[scope_offsets[term] : scope_offsets[term + 1]]:
            if variable != clique[0] and cardinalities[variable] > 1:
                spans[term] = max(spans[term], axis_of[variable] + 1)
    rows = cardinalities[clique[0]]
    row_size, filled = len(table) // rows, 1
    for row in range(rows):
        table[row * row_size] = 0.0 if in_logs else 1.0
    for axes in range(last + 1):
        if axes:
            size = cardinalities[clique[-axes]]
            for row in range(rows):
                for state in range(1, size):
                    source = table[row * row_size :]
                    target = source[state * filled :]
                    for place in range(filled):
                        target[place] = source[place]
            filled *= size
        for term in members:
            if spans[term] != axes:
                continue
            scope = scopes[scope_offsets[term] : scope_offsets[term + 1]]
            slow, block = locate_term(scope, clique, axes, cardinalities, scratch)
            for index in range(filled // block):
                start = starts[term] + block_start(index, slow, clique, cardinalities, strides)
                for row in range(rows):
                    source = values[start + row * strides[last] :]
                    target = table[row * row_size + index * block :]
                    if in_logs:
                        for place in range(block):
                            target[place] += source[entries[place]]
                    else:
                        for place in range(block):
                            target[place] *= source[entries[place]]


def enumerate_log_weights(terms: tuple, cardinalities: np.ndarray) -> np.ndarray:
    """Every state's log weight, variable 0 varying fastest."""
    table, n_factors = np.empty(cardinalities.prod()), len(terms[0]) - 1
    lists = tuple(np.zeros(size, np.int64) for size in (n_factors, n_factors, 64))
    scratch, earlier = make_scratch(cardinalities, n_factors), np.empty(len(table) // 2 + 1)
    _enumerate(table, terms, cardinalities, True, lists, earlier, scratch)
    return table


@kernel(allocates=False)
def _enumerate(
    table: np.ndarray,
    terms: tuple,
    cardinalities: np.ndarray,
    in_logs: bool,
    lists: tuple,
    earlier: np.ndarray,
    scratch: tuple,
) -> None:
    scope_offsets, scopes, starts, values = terms
    highest, members, clique = lists
    n_factors = len(members)
    table[0] = 0.0
    for factor in range(n_factors):
        highest[factor] = -1
        for variable in scopes[scope_offsets[factor] : scope_offsets[factor + 1]]:
            if cardinalities[variable] > 1:
                highest[factor] = max(highest[factor], variable)
        if highest[factor] < 0:
            table[0] += values[starts[factor]]
    first, size = len(clique), 1
    for variable in range(len(cardinalities)):
        states = cardinalities[variable]
        if states == 1:
            continue
        first -= 1
        clique[first] = variable
        count = 0
        for factor in range(n_factors):
            if highest[factor] == variable:
                members[count] = factor
                count += 1
        for place in range(size):
            earlier[place] = table[place]
        grown = table[: size * states]
        multiply_terms(
            grown, clique[first:], members[:count], terms, cardinalities, in_logs, scratch
        )
        for state in range(states):
            row = grown[state * size :]
            for place in range(size):
                row[place] += earlier[place]
        size *= states
