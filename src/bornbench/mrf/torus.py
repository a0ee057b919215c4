"""ln Z and edge correlations of a uniform periodic square lattice with no field (Kaufman 1949)."""

import math
from itertools import product

import numpy as np

_STEP = 1e-30  # an imaginary step gives a derivative with no subtraction
_ROUNDING = 1e-13


def solve_torus(
    n: int, edges: np.ndarray, couplings: np.ndarray
) -> tuple[float, np.ndarray, float] | None:
    """As `solve_planar`. None unless the model is an unfrustrated torus, numbered row by row.

    The couplings along the rows may differ from those along the columns.
    """
    if len(edges) != 2 * n:
        return None
    columns = int(edges[2, 1])  # spin 0 has the neighbours 1, columns - 1, columns, n - columns
    rows, gaps = n // columns, edges[:, 1] - edges[:, 0]
    if n % columns or min(rows, columns) < 3:
        return None
    across = np.isin(gaps, (1, columns - 1)) & (edges[:, 0] // columns == edges[:, 1] // columns)
    down = np.isin(gaps, (columns, n - columns))
    if not (across | down).all():
        return None
    for along, length in (couplings[across], columns), (couplings[down], rows):
        if np.ptp(along) > _ROUNDING * abs(along[0]) or (along[0] < 0 and length % 2):
            return None
    x, y = abs(couplings[across][0]), abs(couplings[down][0])
    in_x = _log_z(rows, columns, complex(x, _STEP), y)
    in_y = _log_z(rows, columns, x, complex(y, _STEP))
    correlations = np.sign(couplings) * np.where(across, in_x.imag, in_y.imag) / (_STEP * n)
    return in_x.real, correlations.clip(-1, 1), 0.0


def _log_z(rows: int, columns: int, across: complex, down: complex) -> complex:
    """The signed sum of four Pfaffians, one for each choice of periodic or antiperiodic waves."""
    if rows > columns:  # the loop below runs over the rows
        return _log_z(columns, rows, down, across)
    x, y = np.tanh([across, down])
    mass = 1 - x - y - x * y  # zero at the critical point
    logs = []
    for row_shift, column_shift in product((0, 0.5), repeat=2):
        waves = 4 * x * (1 - y * y) * _sines_squared(columns, column_shift)
        levels = mass**2 + 4 * y * (1 - x * x) * _sines_squared(rows, row_shift)
        # The constant wave's factor is the mass, whose sign matters: it is put in below.
        first = waves if row_shift or column_shift else waves[1:]
        others = sum(np.log(level + waves).sum() for level in levels[1:])
        logs.append((np.log(levels[0] + first).sum() + others) / 2)
    peak = max(log.real for log in logs)
    total = np.exp(np.array(logs) - peak) @ [-mass, 1, 1, 1] / 2
    log_coshes = sum(k + np.log(1 + np.exp(-2 * k)) - math.log(2) for k in (across, down))
    return complex(rows * columns * (math.log(2) + log_coshes) + peak + np.log(total))


def _sines_squared(length: int, shift: float) -> np.ndarray:
    return np.sin(np.pi * (np.arange(length) + shift) / length) ** 2
