"""Bounds on ln Z, by which draws that miss most of a model's mass can be shown to be wrong.

They come from annealing in both directions (bidirectional Monte Carlo: Grosse, Ghahramani and
Adams). Each holds except with chance FALSE_ALARM, however poorly the annealing mixes.
"""

import math

import numpy as np

from bornbench.kernels.annealing import anneal
from bornbench.metrics.faults import FALSE_ALARM
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF

_PARTICLES, _QUORUM = 16, 12
# By Markov's inequality, a quorum of particles seldom all pass their mean by this log factor.
_MARGIN = math.log(math.comb(_PARTICLES, _QUORUM) / FALSE_ALARM) / _QUORUM
_LOOKUP_BUDGET = 2**27
_MAX_SWEEPS = 512


def seen_log_mass(log_weights: np.ndarray) -> float:
    """A certain lower bound on ln Z: states of different log weights are different states."""
    return float(np.logaddexp.reduce(np.unique(log_weights)))


def forward_bound(model: MRF, rng: np.random.Generator) -> float:
    """A lower bound on ln Z that owes nothing to any draws; -inf if the model has zeros."""
    free = model.restricted_to_free()
    if np.isneginf(free.log_tables).any():
        return -math.inf
    starts = rng.integers(free.cardinalities, size=(_PARTICLES, free.n))
    return _log_states(model) + _least_log_ratio(free, starts, _betas(free), rng)


def reverse_bound(
    model: MRF, draws: np.ndarray, rng: np.random.Generator, effort: int = 1
) -> float:
    """An upper bound on ln Z if `draws[draw, variable]` are a sample of the model, in order.

    Evenly spaced ones must be independent. With fewer than there are particles it is infinite.
    `effort` multiplies the sweeps, which tightens it.
    """
    if len(draws) < _PARTICLES:
        return math.inf
    starts = draws[:: len(draws) // _PARTICLES][:_PARTICLES]
    betas = _betas(model, effort)[::-1].copy()
    return _log_states(model) - _least_log_ratio(model, starts, betas, rng)


def _log_states(model: MRF) -> float:
    return float(np.log(model.cardinalities[model.free_variables]).sum())


def _betas(model: MRF, effort: int = 1) -> np.ndarray:
    """Closer together at high temperature, where the log weight varies most."""
    sweeps = effort * _LOOKUP_BUDGET // (_PARTICLES * (len(model.scopes) + 8 * model.n))
    return np.linspace(0, 1, min(sweeps, effort * _MAX_SWEEPS) + 2) ** 2


def _least_log_ratio(
    model: MRF, starts: np.ndarray, betas: np.ndarray, rng: np.random.Generator
) -> float:
    """A lower confidence bound on ln Z(last beta) - ln Z(first beta)."""
    log_ratios = np.zeros(_PARTICLES)
    scratch = np.empty(model.n_factors, np.uint32), np.empty(model.cardinalities.max())
    free, states = model.free_variables.astype(np.uint32), starts.astype(np.uint32)
    anneal(incidence_of(model), free, betas, rng, states, *scratch, log_ratios)
    return float(np.sort(log_ratios)[-_QUORUM]) - _MARGIN
