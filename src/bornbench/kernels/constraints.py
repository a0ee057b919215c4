"""Backtracking search, with arc consistency, for a state that no factor rules out."""

from typing import NamedTuple

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import helper, kernel

FOUND, GAVE_UP, IMPOSSIBLE = 0, 1, 2


class Search(NamedTuple):
    """`allowed[value_offsets[v] + s]` says whether variable v may still take state s."""

    hard: np.ndarray  # per factor: it has a zero
    value_offsets: np.ndarray
    allowed: np.ndarray
    supported: np.ndarray
    trail: np.ndarray  # the values ruled out so far, oldest first
    waiting: np.ndarray  # a stack of the factors to look at again
    is_waiting: np.ndarray
    decisions: np.ndarray  # per depth: place in the order, value chosen, length of the trail
    blame: np.ndarray  # per variable: the dead ends that it took part in


@helper(allocates=False)
def _wake(graph: Incidence, search: Search, variable: int, waiting: int) -> int:
    for link in range(graph.link_offsets[variable], graph.link_offsets[variable + 1]):
        factor = graph.link_factors[link]
        if search.hard[factor] and not search.is_waiting[factor]:
            search.is_waiting[factor] = True
            search.waiting[waiting] = factor
            waiting += 1
    return waiting


@helper(allocates=False)
def _propagate(graph: Incidence, search: Search, waiting: int, trail: int) -> tuple[bool, int, int]:
    """Rule out unsupported values. Returns (consistent, length of the trail, entries read)."""
    consistent, work = True, 0
    while waiting:
        waiting -= 1
        factor = search.waiting[waiting]
        if consistent:
            places = range(graph.scope_offsets[factor], graph.scope_offsets[factor + 1])
            first, last = graph.table_offsets[factor], graph.table_offsets[factor + 1]
            work += last - first
            consistent = False
            for entry in range(last - first):
                usable = graph.log_tables[first + entry] > -np.inf
                for marking in range(2):
                    for place in places:
                        if not usable:
                            break
                        variable = graph.scopes[place]
                        value = entry // graph.scope_strides[place] % graph.cardinalities[variable]
                        usable = search.allowed[search.value_offsets[variable] + value]
                        search.supported[search.value_offsets[variable] + value] |= marking == 1
                consistent |= usable
            for place in places:
                variable = np.int64(graph.scopes[place])
                search.blame[variable] += not consistent
                for slot in range(
                    search.value_offsets[variable], search.value_offsets[variable + 1]
                ):
                    if search.allowed[slot] and not search.supported[slot]:
                        search.allowed[slot] = False
                        search.trail[trail] = slot
                        trail += 1
                        waiting = _wake(graph, search, variable, waiting)
                    search.supported[slot] = False
        search.is_waiting[factor] = False
    return consistent, trail, work


@kernel(allocates=False)
def find_state(
    graph: Incidence, search: Search, order: np.ndarray, patience: int, state: np.ndarray
) -> tuple[int, np.int64]:
    """Make `state` possible, settling the variables in `order` and keeping each value if it can.

    Gives up after `patience` dead ends. Returns (outcome, table entries read).
    """
    waiting = trail = depth = turn = work = np.int64(0)
    for variable in order:
        waiting = _wake(graph, search, variable, waiting)
    while True:
        consistent, trail, read = _propagate(graph, search, waiting, trail)
        work += read
        if consistent:
            if turn == len(order):
                return FOUND, work
            variable = order[turn]
            first, size = search.value_offsets[variable], graph.cardinalities[variable]
            while not search.allowed[first + state[variable]]:
                state[variable] = (state[variable] + 1) % size
            chosen, before = first + state[variable], trail
            for slot in range(first, first + size):
                if search.allowed[slot] and slot != chosen:
                    search.allowed[slot] = False
                    search.trail[trail] = slot
                    trail += 1
            waiting = np.int64(0)
            if trail > before:
                search.decisions[depth, 0] = turn
                search.decisions[depth, 1] = chosen
                search.decisions[depth, 2] = before
                depth += 1
                waiting = _wake(graph, search, variable, waiting)
            turn += 1
        elif depth == 0:
            return IMPOSSIBLE, work
        elif patience == 0:
            return GAVE_UP, work
        else:
            patience -= 1
            depth -= 1
            turn, chosen = search.decisions[depth, 0], search.decisions[depth, 1]
            while trail > search.decisions[depth, 2]:
                trail -= 1
                search.allowed[search.trail[trail]] = True
            search.allowed[chosen] = False
            search.trail[trail] = chosen
            trail += 1
            waiting = _wake(graph, search, order[turn], np.int64(0))
