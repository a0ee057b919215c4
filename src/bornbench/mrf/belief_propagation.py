"""Loopy belief propagation: sum-product on the factor graph, in log space."""

import math

import numpy as np

from bornbench.errors import InputError, require_at_least
from bornbench.kernels.messages import propagate, sum_of_factors
from bornbench.mrf.approximation import Approximation, contraction_room, state_mask
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.junction_tree import scaled_tables
from bornbench.mrf.model import MRF, ZERO_PARTITION, offsets_of

# Most trees and easy models settle within this many passes, and damping would only slow them.
_UNDAMPED_STEPS = 20


class Messages:
    """Log messages from each factor to each of its variables, none finite and below `lowest`."""

    def __init__(self, model: MRF, lowest: float) -> None:
        self._graph, self._lowest = incidence_of(model), lowest
        self._starts = offsets_of(model.cardinalities)
        self._link_starts = offsets_of(model.cardinalities[model.scopes])
        self._beliefs = np.zeros((2, self._starts[-1]))
        self._messages = np.zeros((3, self._link_starts[-1]))
        self._work = np.empty(contraction_room(model))
        self._orders = np.arange(model.n_factors), np.arange(model.n_factors)[::-1].copy()
        _, scaled, self._floors = scaled_tables(model)
        self._weights = np.exp(scaled, out=scaled)
        self.said = self._messages[0]

    def sweep(self, step: int, kept: float) -> float:
        """Visit the factors, backwards on an odd step. Returns the largest change."""
        factors = self._graph, self._weights, self._floors, self._orders[step % 2]
        state = self._starts, self._link_starts, self._beliefs, self._messages
        change = propagate(*factors, *state, kept, self._lowest, self._work)
        if math.isnan(change):
            raise InputError(ZERO_PARTITION)
        return change

    def log_beliefs(self) -> np.ndarray:
        return np.where(self._beliefs[1] > 0, -np.inf, self._beliefs[0])

    def bethe(self, norms: np.ndarray) -> float:
        """The Bethe estimate of ln Z, given the log of each belief's total."""
        self.sweep(0, 1.0)
        factors = sum_of_factors(
            self._graph, self._messages[1], self._link_starts, True, self._work
        )
        return float(factors + (1 - np.diff(self._graph.link_offsets)) @ norms)


def loopy_bp(
    model: MRF, *, steps: int = 1000, damping: float = 0.5, tolerance: float = 1e-8
) -> Approximation:
    """Exact on a tree. `log_z` is the Bethe estimate."""
    require_at_least(1, steps=steps)
    require_damping(damping)
    mask = state_mask(model)
    # Around a loop of hard constraints a log message can double at every pass. No true odds are
    # longer than all the factors together can make them.
    lowest = -2 * np.abs(model.log_tables[np.isfinite(model.log_tables)]).sum() - 700
    messages = Messages(model, lowest)
    residuals: list[float] = []
    for step in range(steps):
        residuals.append(messages.sweep(step, float(damping) * (step >= _UNDAMPED_STEPS)))
        if residuals[-1] <= tolerance:
            break

    log_beliefs = np.full(mask.shape, -np.inf)
    log_beliefs[mask] = messages.log_beliefs()
    norms = np.logaddexp.reduce(log_beliefs, axis=1)
    if norms.min() == -np.inf:
        raise InputError(ZERO_PARTITION)
    marginals = np.exp(log_beliefs - norms[:, None])
    return Approximation(marginals, messages.bethe(norms), residuals[-1] <= tolerance, residuals)


def require_damping(damping: float) -> None:
    if not 0 <= damping < 1:
        raise InputError(f"damping must be at least 0 and below 1, not {damping}.")
