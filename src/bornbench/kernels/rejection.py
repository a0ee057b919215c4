"""Rejection sampling from uniform states."""

import numpy as np

from bornbench.kernels.jit import kernel
from bornbench.kernels.sites import record

_POOL = 2.0**53  # the bits of one uniform


@kernel(allocates=False)
def try_states(
    terms: tuple,
    sizes: np.ndarray,
    is_first: np.ndarray,
    tries: int,
    rng: np.random.Generator,
    state: np.ndarray,
    out: np.ndarray,
) -> tuple[int, int]:
    """Fill the rows of `out` within so many tries, and return the rows filled and the tries made.

    The tables in `terms` hold weights of at most 1, so a try ends at the first factor that takes
    their product under its uniform. A variable is drawn at the place in the scopes that `is_first`.
    """
    scope_offsets, scopes, table_offsets, weights = terms
    filled, made, pool, left = 0, 0, np.int64(0), 0
    while filled < len(out) and made < tries:
        made += 1
        uniform, weight = rng.random(), 1.0
        for factor in range(len(scope_offsets) - 1):
            entry = np.uint64(0)
            for place in range(scope_offsets[factor], scope_offsets[factor + 1]):
                variable = scopes[place]
                if is_first[place] and sizes[variable] == 2:
                    if not left:
                        pool, left = np.int64(rng.random() * _POOL), 53
                    state[variable], pool, left = pool & 1, pool >> 1, left - 1
                elif is_first[place]:
                    state[variable] = int(rng.random() * sizes[variable])
                entry = entry * sizes[variable] + state[variable]
            weight *= weights[table_offsets[factor] + entry]
            if weight <= uniform:
                break
        if weight > uniform:
            record(state, out[filled])
            filled += 1
    return filled, made
