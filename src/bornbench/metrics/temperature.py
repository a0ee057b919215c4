"""The power of a model that fits a set of draws best: their effective inverse temperature."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from bornbench.kernels.weighing import add_move_gains
from bornbench.mrf.exact import solve
from bornbench.mrf.model import MAX_LOG_POTENTIAL, MRF

_MAX_BETA = 1e4
_MAX_PROBES = 2**15
_MAX_GAINS = 2**20
_LEAST_PROBES = 16


class Fit(NamedTuple):
    beta: float
    se: float


def likelihood_beta(model: MRF, log_weights: np.ndarray, effective: float) -> Fit | None:
    """The beta at which P^beta has the draws' mean log weight. The model must be solvable.

    `log_weights` are finite and worth `effective` independent ones. None if no finite beta fits.
    """
    free, target = model.restricted_to_free(), log_weights.mean()

    @cache
    def excess(beta: float) -> float:
        beta = beta if abs(beta) > 1e-6 else 1e-6
        solution = solve(free.tempered(beta))
        return (solution.log_z - solution.entropy_bits * math.log(2)) / beta - target

    size = np.abs(free.log_tables).max(where=np.isfinite(free.log_tables), initial=1)
    limit = min(_MAX_BETA, MAX_LOG_POTENTIAL / size / 2)
    return _fit(excess, limit, 1e-9 * (1 + abs(target)), lambda _: log_weights, effective)


def pseudo_likelihood_beta(model: MRF, states: np.ndarray, effective: float) -> Fit | None:
    """The beta that best predicts each binary variable from the rest. It needs no ln Z."""
    rows = states.reshape(-1, model.n)
    count = min(len(rows), _MAX_PROBES, max(_LEAST_PROBES, _MAX_GAINS // model.n))
    probes = rows[np.linspace(0, len(rows) - 1, count).astype(int)]
    probes = probes[np.isfinite(model.log_weight(probes))].astype(np.int64)
    gains, terms = np.zeros(probes.shape), model.terms
    for probe, gain in zip(probes, gains, strict=True):
        add_move_gains(terms, model.cardinalities, probe, gain)
    gains = np.where(np.isfinite(gains), gains, 0)[:, model.cardinalities == 2]
    if not ((gains > 0).any() and (gains < 0).any()):
        return None

    def slopes(beta: float) -> np.ndarray:
        return (gains * (1 + np.tanh(beta * gains / 2))).sum(axis=1) / 2

    return _fit(cache(lambda beta: slopes(beta).mean()), _MAX_BETA, 0, slopes, effective)


def _fit(
    rising: Callable[[float], float],
    limit: float,
    rounding: float,
    terms: Callable[[float], np.ndarray],
    effective: float,
) -> Fit | None:
    """The root of `rising`, with the error that the spread of the `terms` in its mean implies."""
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
    spread = terms(beta)
    se = spread.std() / math.sqrt(min(effective, spread.size)) / slope if slope > 0 else math.inf
    return Fit(beta, se)
