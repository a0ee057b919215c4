"""The power of a model that fits a set of draws best: their effective inverse temperature."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from bornbench.metrics.conditionals import Conditionals
from bornbench.mrf.exact import mean_log_weight
from bornbench.mrf.model import MAX_LOG_POTENTIAL, MRF

_MAX_BETA = 1e4
_MAX_NEWTON_STEPS = 50
# The error left after a step is about the square of its relative size.
_TOLERANCE = 5e-3


class FittedBeta(NamedTuple):
    """An inverse temperature and its standard error."""

    beta: float
    se: float


def likelihood_beta(model: MRF, log_weights: np.ndarray, effective: float) -> FittedBeta | None:
    """The beta at which P^beta has the draws' mean log weight. The model must be solvable.

    `log_weights` are finite and worth `effective` independent ones. None if no finite beta fits.
    A planar model raises `TooWideError` if the search reaches a beta too cold to solve.
    """
    free, target = model.restricted_to_free(), log_weights.mean()

    @cache
    def excess(beta: float) -> float:
        beta = beta if abs(beta) > 1e-6 else 1e-6
        return mean_log_weight(free.tempered(beta)) / beta - target

    size = np.abs(free.log_tables).max(where=np.isfinite(free.log_tables), initial=1)
    limit = min(_MAX_BETA, MAX_LOG_POTENTIAL / size / 2)
    error = log_weights.std() / math.sqrt(effective)
    return _fit(excess, limit, 1e-9 * (1 + abs(target)), error)


def pseudo_likelihood_beta(conditionals: Conditionals, tau: float) -> FittedBeta | None:
    """The beta that best predicts each variable from the rest (Besag), by Newton's method.

    It needs no ln Z. `tau` is the autocorrelation time of the probes' scores.
    """
    beta, low, high, law = 1.0, -math.inf, math.inf, conditionals.untempered
    for _ in range(_MAX_NEWTON_STEPS):
        score, information = law.scores.mean(), law.information.mean()
        if not information + abs(score) > 0:
            return None
        low, high = (beta, high) if score > 0 else (low, beta)
        step = score / information if information > 0 else math.copysign(math.inf, score)
        if abs(step) < _TOLERANCE * max(abs(beta), 0.01):
            return FittedBeta(
                beta + step, law.scores.std() * math.sqrt(tau / law.scores.size) / information
            )
        # Far from the root the curve is flat, and a whole step would overshoot.
        reach = max(abs(beta), 1)
        beta += min(max(step, -reach), reach)
        if not low < beta < high:
            beta = (low + high) / 2
        law = conditionals.tempered(beta)
    return None


def _fit(
    rising: Callable[[float], float], limit: float, rounding: float, error: float
) -> FittedBeta | None:
    """The root of `rising`, with the standard error that an `error` in its values implies."""
    from scipy.optimize import brentq

    def beyond(side: int) -> float | None:
        beta, step = 1.0, 0.125
        while abs(beta) <= limit:
            if side * rising(beta) > rounding:
                return beta
            beta, step = 1 + side * step, 4 * step
        return None

    if (high := beyond(1)) is None or (low := beyond(-1)) is None:
        return None
    beta = brentq(rising, low, high, xtol=1e-6, rtol=1e-5)
    step = 1e-3 * max(abs(beta), 0.01)
    slope = (rising(beta + step) - rising(beta)) / step
    return FittedBeta(beta, error / slope if slope > 0 else math.inf)
