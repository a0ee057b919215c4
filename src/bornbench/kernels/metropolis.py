"""The Metropolis step on any model, and chains of classical proposals.

A chain keeps `entries`, as in `sites`, so a step reads only the factors of what it would change.
"""

import math
from typing import NamedTuple

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.sites import locate, record


class Chains(NamedTuple):
    """Each chain's state and entries, a zero for each factor, and the bytes of the draws."""

    states: np.ndarray
    entries: np.ndarray
    shifts: np.ndarray
    out: np.ndarray
    burn_in: int
    thin: int


@kernel(allocates=False)
def locate_chains(graph: Incidence, chains: Chains) -> None:
    """Fill in the entries that the states select."""
    for chain in range(len(chains.states)):
        locate(graph, chains.states[chain], chains.entries[chain])


@helper(allocates=False, forceinline=True)
def _links(graph: Incidence, variable: int) -> range:
    offsets = graph.link_offsets
    return range(np.uint64(offsets[variable]), np.uint64(offsets[variable + 1]))


@kernel(allocates=False, forceinline=True)
def metropolis_step(
    graph: Incidence,
    chains: Chains,
    chain: int,
    step: int,
    variables: np.ndarray,
    values: np.ndarray,
    threshold: float,
) -> bool:
    """Give `variables` these values if P(new) / P(old) > threshold, and keep any draw that is due.

    The threshold is a uniform variate, times Q(new | old) / Q(old | new) unless Q is symmetric.
    Returns whether the state changed.
    """
    state, entries, shifts = chains.states[chain], chains.entries[chain], chains.shifts
    tables, factors, strides = graph.log_tables, graph.link_factors, graph.link_strides
    differs, gain = False, 0.0
    for place in range(len(variables)):
        rise = np.int64(values[place]) - np.int64(state[variables[place]])
        if rise:
            differs = True
            for link in _links(graph, variables[place]):
                shifts[factors[link]] += rise * strides[link]
    for place in range(len(variables)):
        if values[place] != state[variables[place]]:
            for link in _links(graph, variables[place]):
                factor = factors[link]
                entry = entries[factor]
                gain += tables[np.uint64(entry + shifts[factor])] - tables[entry]
                shifts[factor] = 0  # so that a factor of two changed variables counts once
    moves = differs and threshold < math.exp(gain)
    if moves:
        for place in range(len(variables)):
            rise = np.int64(values[place]) - np.int64(state[variables[place]])
            if rise:
                state[variables[place]] = values[place]
                for link in _links(graph, variables[place]):
                    entries[factors[link]] += rise * strides[link]
    kept = step + 1 - chains.burn_in
    if kept > 0 and kept % chains.thin == 0:
        record(state, chains.out[chain, kept // chains.thin - 1])
    return moves


@kernel(allocates=False)
def run_classical(
    graph: Incidence,
    chains: Chains,
    steps: int,
    free: np.ndarray,
    is_local: bool,
    may_stay: bool,
    values: np.ndarray,
    rng: np.random.Generator,
) -> int:
    """Propose a uniform state for one of `free` if `is_local`, and else for them all.

    A variable is offered its present state only if it `may_stay`. Returns the number of moves.
    """
    moves = 0
    for chain in range(len(chains.states)):
        for step in range(steps):
            variables = free
            if is_local and len(free):
                first = int(rng.random() * len(free))
                variables = free[first : first + 1]
            for place, variable in enumerate(variables):
                choices = graph.cardinalities[variable] - (0 if may_stay else 1)
                value = int(rng.random() * choices) if choices > 1 else 0
                skips = not may_stay and value >= chains.states[chain, variable]
                values[place] = value + skips
            moves += metropolis_step(graph, chains, chain, step, variables, values, rng.random())
    return moves
