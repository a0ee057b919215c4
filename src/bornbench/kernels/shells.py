"""How many shots lie at each Hamming distance from a packed row."""

import numpy as np

from bornbench.kernels.hamming import popcount
from bornbench.kernels.jit import kernel

_BLOCK = 1024


@kernel()
def add_shells(
    queries: np.ndarray, planes: np.ndarray, counts: np.ndarray, shells: np.ndarray
) -> None:
    """Add counts[j] to shells[q, distance from query q to row j]. planes[w, j] is j's word w."""
    words, size = planes.shape
    distances = np.zeros(_BLOCK, np.uint64)
    for start in range(0, size, _BLOCK):
        weights = counts[start : start + _BLOCK]
        for query in range(len(queries)):
            distances[:] = 0
            for w in range(words):
                own, others = queries[query, w], planes[w, start : start + _BLOCK]
                for j in range(len(weights)):
                    distances[j] += popcount(own ^ others[j])
            shell = shells[query]
            for j in range(len(weights)):
                shell[distances[j]] += weights[j]
