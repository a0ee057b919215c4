"""Nearest neighbours among packed bitstrings."""

import numpy as np

from bornbench.kernels.jit import kernel
from bornbench.kernels.shells import fill_distances

_BLOCK = 512
_FAR = 1 << 40


@kernel()
def find_clearly_nearest(queries: np.ndarray, planes: np.ndarray, found: np.ndarray) -> None:
    """Write the row that is under half as far from each query as any other row is, or -1.

    Distances are Hamming's, and planes[w, j] is word w of row j. If there is just one row, only a
    query equal to it finds it.
    """
    size = planes.shape[1]
    least, second = np.full(len(queries), _FAR), np.full(len(queries), _FAR)
    space = np.empty(_BLOCK, np.int64)
    for start in range(0, size, _BLOCK):
        distances = space[: size - start]
        for query in range(len(queries)):
            # Few blocks hold one of the two nearest rows, and only the search of those is scalar.
            if fill_distances(queries[query], planes, start, distances) < second[query]:
                for j, distance in enumerate(distances):
                    if distance < least[query]:
                        found[query] = start + j
                        least[query], second[query] = distance, least[query]
                    elif distance < second[query]:
                        second[query] = distance
    for query in range(len(queries)):
        if 2 * least[query] >= (second[query] if size > 1 else 1):
            found[query] = -1
