"""A sum over the sets of variables that are 1, for models in which no coupling is positive."""

import numpy as np

from bornbench.kernels.jit import kernel


@kernel()
def sum_sets(
    odds: np.ndarray, damping: np.ndarray, cutoff: float, max_sets: int
) -> tuple[float, float]:
    """The sum of prod odds[i] * prod damping[i, j], and a bound on the part left out.

    Damping is at most 1, so a set's extensions weigh no more than they would with none. They are
    left out when that is under `cutoff` times the sum so far. Past `max_sets` there is no bound.
    """
    n = len(odds)
    # At each depth: the odds given the set, the bound on what follows each variable, and a cursor.
    given, beyond = np.empty((n + 1, n)), np.empty((n + 1, n))
    weights, cursors = np.empty(n + 1), np.zeros(n + 1, np.int64)
    total, omitted, depth = 1.0, 0.0, 0
    weights[0] = 1.0
    source, factors = odds, damping[n]
    for _ in range(max_sets):
        own, bounds, rest = given[depth], beyond[depth], 0.0
        for variable in range(n - 1, cursors[depth] - 1, -1):
            own[variable] = value = source[variable] * factors[variable]
            bounds[variable] = rest
            rest = rest * (1 + value) + value
        while True:
            variable = cursors[depth]
            if variable == n:
                depth -= 1
                if depth < 0:
                    return total, omitted
                continue
            cursors[depth] += 1
            weight = weights[depth] * given[depth, variable]
            total += weight
            bound = weight * beyond[depth, variable]
            if bound > cutoff * total:
                break
            omitted += bound
        source, factors = given[depth], damping[variable]
        depth += 1
        weights[depth], cursors[depth] = weight, variable + 1
    return total, np.inf
