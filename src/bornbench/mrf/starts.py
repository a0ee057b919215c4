"""Where Markov chains begin: states that are far apart, and all possible."""

import numpy as np

from bornbench.errors import InputError
from bornbench.kernels.constraints import FOUND, IMPOSSIBLE, Search, find_state
from bornbench.kernels.incidence import Incidence
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF, offsets_of

# The search for one start ends after reading this many table entries, plus this many passes
# over the whole model.
SEARCH_ENTRIES = 200_000_000
SEARCH_PASSES = 100


def scattered_starts(model: MRF, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` states of non-zero probability that obey the evidence, with shape (count, n).

    Uniform draws alone all have much the same Hamming weight, and may all fall into one mode. So
    of several starts, the first aims at every variable's lowest state and the second at its
    highest, and the rest are uniform draws, each followed by its mirror image.
    """
    highest = model.cardinalities - 1
    starts = np.empty((count, model.n), model.state_dtype)
    for index in range(count):
        if index % 2:
            starts[index] = highest - starts[index - 1]
        elif index == 0 and count > 1:
            starts[index] = 0
        else:
            starts[index] = _uniform_state(model, rng)
    if model.evidence or model.log_tables.min(initial=0) == -np.inf:
        graph = incidence_of(model)
        search = _new_search(model)
        for start in starts:
            start[:] = _made_possible(model, graph, search, start.astype(np.int64), rng)
    return starts


def _uniform_state(model: MRF, rng: np.random.Generator) -> np.ndarray:
    return (rng.random(model.n) * model.cardinalities).astype(model.state_dtype)


def _new_search(model: MRF) -> Search:
    value_offsets = offsets_of(model.cardinalities)
    values = value_offsets[-1]
    allowed = np.ones(values, bool)
    for variable, state in model.evidence.items():
        allowed[value_offsets[variable] : value_offsets[variable + 1]] = False
        allowed[value_offsets[variable] + state] = True
    return Search(
        hard=np.minimum.reduceat(model.log_tables, model.table_offsets[:-1]) == -np.inf,
        value_offsets=value_offsets,
        allowed=allowed,
        supported=np.zeros(values, bool),
        trail=np.empty(values, np.int64),
        waiting=np.empty(model.n_factors, np.int64),
        is_waiting=np.zeros(model.n_factors, bool),
        decisions=np.empty((model.n, 3), np.int64),
        blame=np.zeros(model.n),
    )


def _made_possible(
    model: MRF, graph: Incidence, search: Search, state: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Search with restarts. Variables that met dead ends are settled first the next time."""
    budget = SEARCH_ENTRIES + SEARCH_PASSES * len(model.log_tables)
    search.blame[:] = 0
    attempt = 0
    while budget > 0:
        if attempt % 4 == 1:  # lattices and networks are often easy in their own numbering
            order = np.arange(model.n)
        else:
            order = np.argsort(rng.random(model.n) - search.blame)
        if attempt % 4 == 3:
            state[:] = _uniform_state(model, rng)
        fresh = search._replace(allowed=search.allowed.copy())
        outcome, work = find_state(graph, fresh, order, 100 + 20 * attempt + model.n // 10, state)
        if outcome == FOUND:
            return state
        if outcome == IMPOSSIBLE:
            raise InputError(
                "Every state has probability zero, so Z = 0: the model's zeros and the evidence "
                "contradict each other. Correct the factors or the evidence."
            )
        budget -= work + model.n
        attempt += 1
    raise InputError(
        "Found no state of non-zero probability to start from; there may be none. "
        "Check the zeros and the evidence, or use sampler=junction_tree, which needs no start."
    )
