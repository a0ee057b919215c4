"""Distances between two probability vectors over the same states."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bornbench.errors import InputError

_UNDER_ONE = math.nextafter(1, 0)


def fidelity(p: ArrayLike, q: ArrayLike) -> float:
    """The squared Bhattacharyya coefficient, (sum of sqrt(p q))^2.

    Args:
        p: Probabilities.
        q: Probabilities of the same states.

    Returns:
        1 for equal distributions, 0 for disjoint ones.
    """
    first, second = _pair(p, q)
    return float(np.sqrt(first * second).sum() ** 2)


def total_variation(p: ArrayLike, q: ArrayLike) -> float:
    """Half the sum of |p - q|.

    Args:
        p: Probabilities.
        q: Probabilities of the same states.

    Returns:
        0 for equal distributions, 1 for disjoint ones.
    """
    first, second = _pair(p, q)
    return float(np.abs(first - second).sum() / 2)


def kl_divergence(p: ArrayLike, q: ArrayLike) -> float:
    """The Kullback-Leibler divergence, KL(p || q).

    Args:
        p: Probabilities.
        q: Probabilities of the same states.

    Returns:
        Nats, infinite where p has a state that q lacks.
    """
    with np.errstate(divide="ignore"):
        return kl_from_logs(p, np.log(np.asarray(q, dtype=np.float64)))


def kl_from_logs(p: ArrayLike, log_q: ArrayLike) -> float:
    """KL(p || q) from ln q, for a q with entries too small to hold."""
    first, logs = _pair(p, log_q)
    held = first > 0
    return float((first[held] * (np.log(first[held]) - logs[held])).sum())


def jensen_shannon(p: np.ndarray, q: np.ndarray) -> float:
    """In bits. Written in the relative gap, so that values far below 1e-16 keep their digits."""
    mass = p + q
    gap = np.divide(np.abs(p - q), mass, out=np.zeros(len(mass)), where=mass > 0)
    np.minimum(gap, _UNDER_ONE, out=gap)
    terms = (1 + gap) * np.log1p(gap) + (1 - gap) * np.log1p(-gap)
    return max(0.0, float(mass @ terms) / (4 * math.log(2)))


def marginal_errors(p: ArrayLike, q: ArrayLike) -> np.ndarray:
    """Each variable's total variation, from two (variable, state) arrays of marginals.

    For a binary variable that is the absolute error in P(x = 1).
    """
    first, second = _pair(p, q)
    return np.abs(first - second).sum(axis=1) / 2


def marginal_mae(p: ArrayLike, q: ArrayLike, free_variables: np.ndarray) -> float:
    """The mean of `marginal_errors` over the free variables, or 0 if there are none."""
    return float(marginal_errors(p, q)[free_variables].sum() / max(1, len(free_variables)))


def _pair(p: ArrayLike, q: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.asarray(p, dtype=np.float64), np.asarray(q, dtype=np.float64)
    if first.shape != second.shape:
        raise InputError(
            f"The two distributions need the same shape, not {first.shape} and {second.shape}."
        )
    return first, second
