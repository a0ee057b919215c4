"""The absolute spectral gap of a finite Markov chain: 1 less its second largest |eigenvalue|."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bornbench.metrics.transition import Operator

MAX_DENSE_STATES = 2**12

_ALWAYS_DENSE = 128
# Under the first, 1 - |eigenvalue| has lost digits. Under the second, too few are left.
_SMALL_GAP, _LEAST_GAP = 1e-8, 1e-11


@dataclass(frozen=True, eq=False)
class Transitions:
    """A chain's transition matrix P, which is not built until it is needed.

    Args:
        size: The number of states.
        mode: The most probable of them.
        build: Gives P, with a row for each present state, or a function that multiplies columns
            by P. Small entries off the diagonal must have relative accuracy.
        is_reversible: Whether P is in detailed balance.
        steps: How many of the sampler's steps P stands for.
        known_gap: That of one step, if it has a closed form. P is then not built.
    """

    size: int
    mode: int
    build: Callable[[], np.ndarray | Operator]
    is_reversible: bool = True
    steps: int = 1
    known_gap: float | None = None


class ExactGap(NamedTuple):
    """The gap of one step, or if it `is_bound`, only a number that the gap is under."""

    value: float
    is_bound: bool = False


def spectral_gap(chain: Transitions) -> ExactGap:
    """Find a chain's gap.

    Args:
        chain: What a sampler's `transitions` gives.

    Returns:
        The gap of one step. With up to 4,096 states it is right down to about 1e-300, and 0 below
        that. With more states, or if the chain is all but periodic, one under 1e-11 is a bound.
    """
    if chain.size == 1:
        return ExactGap(1.0)
    if chain.known_gap is not None:
        return ExactGap(chain.known_gap)
    gap, is_bound = _gap_of(chain, chain.build())
    if gap < 1:
        gap = -math.expm1(math.log1p(-gap) / chain.steps)
    return ExactGap(gap, is_bound)


def _gap_of(chain: Transitions, step: np.ndarray | Operator) -> ExactGap:
    fits = chain.size <= MAX_DENSE_STATES
    if callable(step):
        values = _outer_eigenvalues(step, chain.size) if chain.size > _ALWAYS_DENSE else None
        if values is not None and (not fits or np.abs(values).max() < 1 - _SMALL_GAP):
            return _from_eigenvalues(values)
        if not fits:
            return ExactGap(1.0, is_bound=True)
        step = step(np.eye(chain.size))
    if chain.is_reversible:
        values = np.linalg.eigvalsh(np.sqrt(step * step.T))[:-1]
    else:
        values = np.linalg.eigvals(step - step.mean(axis=0))
    slow = values[np.abs(values) > 1 - _SMALL_GAP]
    if len(slow) and np.abs(slow - 1).max() < 2 * _SMALL_GAP:
        return ExactGap(_tiny_gap(step, chain.mode))
    return _from_eigenvalues(values)


def _from_eigenvalues(values: np.ndarray) -> ExactGap:
    gap = 1 - float(np.abs(values).max())
    return ExactGap(max(gap, _LEAST_GAP), gap < _LEAST_GAP)


def _outer_eigenvalues(step: Operator, size: int) -> np.ndarray | None:
    """With the constants projected out."""

    def centred(vector: np.ndarray) -> np.ndarray:
        moved = step(vector.reshape(size, 1))
        return moved - moved.mean()

    return _largest_eigenvalues(centred, size)


def _largest_eigenvalues(multiply: Operator, size: int) -> np.ndarray | None:
    """By Arnoldi's iteration. None if it does not converge."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    start = np.random.default_rng(0).standard_normal(size)
    if np.abs(multiply(start)).max() < _LEAST_GAP:
        return np.zeros(1)
    operator = LinearOperator((size, size), multiply, dtype=np.float64)
    try:
        return eigs(operator, 2, v0=start, ncv=40, maxiter=60, tol=1e-13, return_eigenvectors=False)
    except ArpackError:
        return None


def _tiny_gap(matrix: np.ndarray, mode: int) -> float:
    """1 / gap is the largest eigenvalue of the group inverse of I - P, which rounding spares."""
    rest = np.delete(np.arange(len(matrix)), mode)
    with np.errstate(all="ignore"):
        visits = _expected_visits(matrix[np.ix_(rest, rest)], matrix[rest, mode])
        odds = matrix[mode, rest] @ visits
        inverse = visits - np.outer(visits.sum(axis=1), odds / (1 + odds.sum()))
    if not np.isfinite(inverse).all():  # some state never reaches the mode
        return 0.0
    scale = np.abs(inverse).max()
    inverse /= scale
    values = _largest_eigenvalues(inverse.dot, len(rest)) if len(rest) > _ALWAYS_DENSE else None
    if values is None:
        values = np.linalg.eigvals(inverse)
    return float((1 / values[np.abs(values).argmax()]).real / scale)


def _expected_visits(moves: np.ndarray, exits: np.ndarray) -> np.ndarray:
    """(I - moves)^-1 with no subtraction (Grassmann, Taksar and Heyman 1985), by halves."""
    if len(exits) == 1:
        return 1 / exits[:, None]
    half = len(exits) // 2
    across, back = moves[:half, half:], moves[half:, :half]
    first = _expected_visits(moves[:half, :half], exits[:half] + across.sum(axis=1))
    arrivals, detours = first @ across, back @ first
    second = _expected_visits(
        moves[half:, half:] + back @ arrivals, exits[half:] + detours @ exits[:half]
    )
    onward = arrivals @ second
    return np.block([[first + onward @ detours, onward], [second @ detours, second]])
