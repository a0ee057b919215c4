"""The edges of lattices: pairs (i < j), sorted, of sites that are numbered row by row."""

import math

import numpy as np

from bornbench.errors import InputError

_SHAPES = {2: "square", 3: "cubic"}


def lattice_side(n: int, dimensions: int, periodic: bool) -> int:
    """The side of the square or cubic lattice with n sites, which must exist."""
    least = 3 if periodic else 2  # a periodic side of 2 would join each pair twice
    side = round(n ** (1 / dimensions))
    if side >= least and side**dimensions == n:
        return side
    below = side if side**dimensions <= n else side - 1
    nearest = sorted({max(least, below), max(least, below + 1)})
    raise InputError(
        f"A {'periodic ' if periodic else ''}{_SHAPES[dimensions]} lattice has n = L^{dimensions} "
        f"sites, with a side L of {least} or more, so n={n} does not fit. "
        f"Set {' or '.join(f'n={each**dimensions}' for each in nearest)}."
    )


def lattice_edges(n: int, dimensions: int, periodic: bool) -> np.ndarray:
    """The nearest neighbours of a square or cubic lattice."""
    sites = np.arange(n).reshape([lattice_side(n, dimensions, periodic)] * dimensions)
    pairs = []
    for axis in range(dimensions):
        lines = np.moveaxis(sites, axis, 0)
        pairs.append((lines[:-1], lines[1:]))
        if periodic:
            pairs.append((lines[0], lines[-1]))
    return _sorted_edges(pairs, n)


def heavy_hex_edges(n: int) -> np.ndarray:
    """A compact, connected patch of IBM's heavy-hexagon lattice (Chamberland et al., 2020).

    The patch grows from one corner, so each holds every smaller one. At n = 12 it is one hexagon,
    at 127 the graph of Sherbrooke, at 133 that of Torino, and at 156 that of Fez, mirrored.
    """
    # Even lines are rows of qubits. Odd lines hold the qubits that join one row to the next.
    shells = math.isqrt(n // 2) + 2
    line, column = np.indices((2 * shells + 1, 2 * shells + 3))
    exists = (line % 2 == 0) | (column % 4 == (line - 1) % 4)
    line, column = line[exists], column[exists]

    shell = np.maximum(1, np.maximum((line + 1) // 2, (column - 1) // 2)).astype(float)
    shell[(shell == 7) & (column < 16)] = 6.5  # the rest of Fez
    corners = (line == 0) & (column == 14) | (line == 12) & (column == 0)
    shell[corners | (line == 13) & (column < 16)] = 6.25  # what Torino adds to Sherbrooke
    # A row grows from its first link to the row above, so that the patch stays connected.
    along = np.abs(column - np.where((line > 0) & (line % 4 == 0), 2, 0))
    kept = np.sort(np.lexsort((along, line, shell))[:n])

    sites = np.full(exists.shape, -1)
    sites[line[kept], column[kept]] = np.arange(n)
    return _sorted_edges([(sites[:, :-1], sites[:, 1:]), (sites[:-1], sites[1:])], n)


def _sorted_edges(pairs: list[tuple[np.ndarray, np.ndarray]], n: int) -> np.ndarray:
    """From arrays of lower and higher ends, in which -1 is no site."""
    codes = [(low * n + high)[(low >= 0) & (high >= 0)] for low, high in pairs]
    return np.column_stack(np.divmod(np.sort(np.concatenate(codes)), n))
