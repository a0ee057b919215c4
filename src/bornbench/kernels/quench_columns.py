"""Evolution of many basis states side by side, for the matrix of a quantum proposal.

Arrays are flat and float32, with `COLUMNS` values for each basis state.
"""

import numpy as np

from bornbench.kernels.jit import kernel
from bornbench.kernels.vectors import full, load, store

COLUMNS = 16


@kernel(allocates=False)
def fill_chebyshev(diagonal: np.ndarray, field: float, n: int, terms: np.ndarray) -> None:
    """From the first term v, fill in each T_k(H) v, for H = diagonal + field sum X_i."""
    size = len(diagonal)
    for order in range(1, len(terms) // (size * COLUMNS)):
        last, scale = (order - 1) * size, np.float32(min(order, 2))
        for row in range(size):
            flipped = full(COLUMNS, np.float32(0))
            for qubit in range(n):
                flipped = flipped + load(terms, (last + (row ^ (1 << qubit))) * COLUMNS, COLUMNS)
            value = load(terms, (last + row) * COLUMNS, COLUMNS) * (scale * diagonal[row])
            value = value + flipped * (scale * np.float32(field))
            if order > 1:
                value = value - load(terms, (last - size + row) * COLUMNS, COLUMNS)
            store(terms, (last + size + row) * COLUMNS, value)


@kernel(allocates=False)
def add_trotter_chances(
    phases: np.ndarray,
    angle: float,
    n: int,
    weights: np.ndarray,
    real: np.ndarray,
    imag: np.ndarray,
    chances: np.ndarray,
) -> None:
    """Add weights[r] times the squared amplitudes after r layers of rotations, for every r."""
    cos, sin = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    for layer in range(1, len(weights)):
        for qubit in range(n):
            for pair in range(len(phases) // 2):
                low = (pair + (pair >> qubit << qubit)) * COLUMNS
                high = low + (COLUMNS << qubit)
                for part in real, imag:
                    zero, one = load(part, low, COLUMNS), load(part, high, COLUMNS)
                    store(part, low, zero * cos - one * sin)
                    store(part, high, one * cos + zero * sin)
        weight = np.float32(weights[layer])
        for row, phase in enumerate(phases):
            at = row * COLUMNS
            x, y = load(real, at, COLUMNS), load(imag, at, COLUMNS)
            store(chances, at, load(chances, at, COLUMNS) + (x * x + y * y) * weight)
            store(real, at, x * phase.real - y * phase.imag)
            store(imag, at, y * phase.real + x * phase.imag)
