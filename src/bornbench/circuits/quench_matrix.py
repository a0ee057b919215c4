"""The matrix of the proposal of `circuits.quench`, averaged over gamma and time.

Exact evolution is a Chebyshev series (Tal-Ezer and Kosloff 1984), whose terms do not depend on the
time. So the mean of a squared amplitude over time is a quadratic form in them, of low rank.
"""

import math
from functools import lru_cache

import numpy as np

from bornbench.circuits.quench import GAMMA_RANGE, TIME_RANGE, trotter_step_weights
from bornbench.kernels.quench_columns import COLUMNS, add_trotter_chances, fill_chebyshev
from bornbench.kernels.vectors import aligned_zeros

_GAMMAS = GAMMA_RANGE[0] + np.ptp(GAMMA_RANGE) * (np.arange(20) + 0.5) / 20


def proposal_matrix(energies: np.ndarray, trotter_step: float) -> np.ndarray:
    """The chance of each proposal from each state, in single precision.

    The mean over time is exact, and that over gamma takes 20 midpoints.

    Args:
        energies: alpha E of each basis state.
        trotter_step: Its length, or 0 for exact evolution.
    """
    size = len(energies)
    # A block of columns needs only the rows from its own first on, as the matrix is symmetric.
    blocks = aligned_zeros(-(-size // COLUMNS) * size * COLUMNS, np.float32)
    blocks = blocks.reshape(-1, size * COLUMNS)
    if trotter_step:
        for gamma in _GAMMAS:
            _add_trotterised(energies, gamma, trotter_step, blocks)
    else:
        for gamma, ends in zip(_GAMMAS, _spectrum_ends(energies), strict=True):
            _add_exact(energies, gamma, ends, blocks)
    lower = np.tril(np.hstack(list(blocks.reshape(-1, size, COLUMNS)))[:, :size]).astype(np.float64)
    return (lower + np.tril(lower, -1).T) / len(_GAMMAS)


def _start(columns: np.ndarray, block: int) -> None:
    columns[:] = 0
    np.fill_diagonal(columns.reshape(-1, COLUMNS)[block * COLUMNS :][:COLUMNS], 1)


def _add_trotterised(energies: np.ndarray, gamma: float, step: float, blocks: np.ndarray) -> None:
    n, weights = len(energies).bit_length() - 1, trotter_step_weights(step)
    phases = np.exp(-1j * step * (1 - gamma) * energies).astype(np.complex64)
    real, imag = (aligned_zeros(blocks.shape[1], np.float32) for _ in range(2))
    for block, chances in enumerate(blocks):
        _start(real, block)
        imag[:] = 0
        add_trotter_chances(phases, gamma * step, n, weights, real, imag, chances)


def _add_exact(energies: np.ndarray, gamma: float, ends: np.ndarray, blocks: np.ndarray) -> None:
    n, radius = len(energies).bit_length() - 1, math.ceil(2 * np.ptp(ends)) / 4
    diagonal = (((1 - gamma) * energies - ends.mean()) / radius).astype(np.float32)
    factors = _time_factors(radius)
    flat = aligned_zeros(2 * factors[0].shape[1] * blocks.shape[1], np.float32)
    terms = flat.reshape(-1, blocks.shape[1])
    for block, chances in enumerate(blocks):
        _start(terms[0], block)
        fill_chebyshev(diagonal, gamma / radius, n, flat)
        first = block * COLUMNS**2
        for parity, factor in enumerate(factors):
            parts = factor @ terms[parity::2, first:]
            chances[first:] += np.einsum("ij,ij->j", parts, parts)


def _spectrum_ends(energies: np.ndarray) -> np.ndarray:
    """For each gamma, two numbers that enclose the eigenvalues (Collatz and Wielandt's bound)."""
    n = len(energies).bit_length() - 1
    flips = np.arange(len(energies)) ^ (1 << np.arange(n))[:, None]
    # -H has the spectrum of -E + X, so both ends are Perron roots of a shifted matrix.
    diagonals = np.multiply.outer(energies, np.outer(1 - _GAMMAS, [-1, 1]))
    shifts = diagonals.min(axis=0) - 1
    vectors = last = np.ones_like(diagonals)
    for _ in range(30):
        last = vectors
        vectors = (diagonals - shifts) * last + _GAMMAS[:, None] * last[flips].sum(axis=0)
    return ((vectors / last).max(axis=0) + shifts) * [-1, 1]


@lru_cache(maxsize=128)
def _time_factors(radius: float) -> list[np.ndarray]:
    """F for the even terms m and for the odd: the mean squared amplitude is the sum of |F m|^2."""
    from scipy.fft import dct
    from scipy.special import roots_legendre

    reach = radius * TIME_RANGE[1]
    count = 2 * math.ceil(reach / 2 + 3 * reach ** (1 / 3) + 2)
    nodes, weights = roots_legendre(count)
    times = np.mean(TIME_RANGE) + np.ptp(TIME_RANGE) / 2 * nodes
    angles = radius * np.outer(times, np.cos(np.pi * (np.arange(count) + 0.5) / count))
    series = dct(np.cos(angles) + np.sin(angles)) / count * np.sqrt(weights / 2)[:, None]
    series[:, 0] /= 2
    factors = []
    for parity in range(2):
        _, values, vectors = np.linalg.svd(series[:, parity::2], full_matrices=False)
        factors.append((values[:, None] * vectors)[values > 1e-5].astype(np.float32))
    return factors
