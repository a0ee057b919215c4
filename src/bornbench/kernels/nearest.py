"""Nearest neighbours among packed bitstrings."""

import numpy as np

from bornbench.kernels.hamming import popcount
from bornbench.kernels.jit import kernel


@kernel(allocates=False)
def find_clearly_nearest(queries: np.ndarray, rows: np.ndarray, found: np.ndarray) -> None:
    """Write the row that is under half as far from each query as any other row is, or -1.

    Distances are Hamming's. If there is just one row, only a query equal to it finds it.
    """
    for query in range(len(queries)):
        nearest, least, second = -1, np.int64(1 << 40), np.int64(1 << 40)
        for row in range(len(rows)):
            distance = np.int64(0)
            for word in range(rows.shape[1]):
                distance += np.int64(popcount(queries[query, word] ^ rows[row, word]))
            if distance < least:
                nearest, least, second = row, distance, least
            elif distance < second:
                second = distance
        found[query] = nearest if 2 * least < (second if len(rows) > 1 else 1) else -1
