"""How many shots lie at each Hamming distance from a packed row."""

import numpy as np

from bornbench.kernels.hamming import popcount
from bornbench.kernels.jit import helper, kernel

_BLOCK = 1024


@helper(allocates=False)
def fill_distances(query: np.ndarray, planes: np.ndarray, start: int, distances: np.ndarray) -> int:
    """From `query` to the rows from `start` on, and the least. planes[w, j] is j's word w."""
    count, least = len(distances), 64 * len(query)
    for j in range(count):
        distances[j] = 0
    for w in range(len(query)):
        own, others = query[w], planes[w, start : start + count]
        for j in range(count):
            distances[j] += np.int64(popcount(own ^ others[j]))
    for j in range(count):
        least = min(least, distances[j])
    return least


@kernel()
def add_shells(
    queries: np.ndarray, planes: np.ndarray, counts: np.ndarray, shells: np.ndarray
) -> None:
    """Add counts[j] to shells[q, distance from query q to row j]."""
    space = np.empty(_BLOCK, np.int64)
    for start in range(0, planes.shape[1], _BLOCK):
        weights = counts[start : start + _BLOCK]
        distances = space[: len(weights)]
        for query in range(len(queries)):
            fill_distances(queries[query], planes, start, distances)
            shell = shells[query]
            for j in range(len(weights)):
                shell[np.uint64(distances[j])] += weights[j]
