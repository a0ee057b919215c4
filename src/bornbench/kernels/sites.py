"""Single-site Gibbs updates on any model.

A chain keeps `entries`, the place in `log_tables` that its state selects in each factor. A
conditional then costs one look-up per factor and state, whatever the factors' order.
"""

import math

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import helper, kernel


@helper(allocates=False, forceinline=True)
def record(state: np.ndarray, row: np.ndarray) -> None:
    """Write a uint32 state as little-endian bytes, so that no kernel is compiled per dtype."""
    if len(row) == len(state):
        for column in range(len(state)):
            row[column] = state[column]
    else:
        width = len(row) // len(state)
        for place in range(len(row)):
            row[place] = state[place // width] >> 8 * (place % width)


@helper(allocates=False)
def locate(graph: Incidence, state: np.ndarray, entries: np.ndarray) -> None:
    """Fill `entries` with the place in `log_tables` that `state` selects in each factor."""
    for factor in range(len(entries)):
        entry = np.int64(graph.table_offsets[factor])
        for place in range(graph.scope_offsets[factor], graph.scope_offsets[factor + 1]):
            entry += state[graph.scopes[place]] * np.int64(graph.scope_strides[place])
        entries[factor] = entry


@helper(allocates=False, forceinline=True)
def redraw(
    graph: Incidence,
    variable: int,
    beta: float,
    uniform: float,
    state: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Draw one variable from its conditional under P^beta. A zero is never chosen."""
    tables, factors, strides = graph.log_tables, graph.link_factors, graph.link_strides
    links = range(
        np.uint64(graph.link_offsets[variable]), np.uint64(graph.link_offsets[variable + 1])
    )
    size, old = graph.cardinalities[variable], np.int64(state[variable])
    total = 0.0
    if size == 2:
        step, loss = 1 - 2 * old, 0.0
        for link in links:
            entry = entries[factors[link]]
            loss += tables[entry] - tables[np.uint64(entry + step * strides[link])]
        # An impossible flip makes the product inf or NaN, and either compares false.
        new = old + step if uniform * (1.0 + math.exp(beta * loss)) < 1.0 else old
    else:
        peak, new = -np.inf, np.int64(0)
        last = int(size) - 1
        # Four states at a time share a link's look-ups. Those past the last repeat it.
        for first in range(0, last + 1, 4):
            second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
            a = b = c = d = 0.0
            for link in links:
                stride = np.int64(strides[link])
                row = entries[factors[link]] - old * stride
                a += tables[np.uint64(row + first * stride)]
                b += tables[np.uint64(row + second * stride)]
                c += tables[np.uint64(row + third * stride)]
                d += tables[np.uint64(row + fourth * stride)]
            weights[np.uint64(first)], weights[np.uint64(second)] = a, b
            weights[np.uint64(third)], weights[np.uint64(fourth)] = c, d
            peak = max(peak, max(max(a, b), max(c, d)))
        for value in range(size):
            # Less 1, since exp branches at 0, and the place of the peak cannot be predicted.
            total += math.exp(beta * (weights[value] - peak) - 1.0)
            weights[value] = total
        for value in range(size - 1):
            new += weights[value] <= uniform * total
    # Where no state stands out, a change cannot be predicted, and adding 0 costs less than asking.
    if (total > 0.5) | (new != old):
        state[variable] = new
        for link in links:
            entries[factors[link]] += (new - old) * strides[link]


@kernel(allocates=False)
def run_sites(
    graph: Incidence,
    free: np.ndarray,
    systematic: bool,
    burn_in: int,
    thin: int,
    rng: np.random.Generator,
    states: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """A step is a sweep over `free` if `systematic`, and otherwise one random member of it."""
    per_step = len(free) if systematic else min(1, len(free))
    for chain in range(len(states)):
        state = states[chain]
        locate(graph, state, entries)
        for draw in range(out.shape[1]):
            for _ in range(thin if draw else burn_in + thin):
                for turn in range(per_step):
                    variable = free[turn if systematic else int(rng.random() * len(free))]
                    redraw(graph, variable, 1.0, rng.random(), state, entries, weights)
            record(state, out[chain, draw])
