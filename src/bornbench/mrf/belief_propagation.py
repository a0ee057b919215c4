"""Loopy belief propagation: sum-product on the factor graph, in log space."""

import math

import numpy as np

from bornbench.errors import InputError, require_at_least
from bornbench.kernels.messages import propagate, sum_of_factors
from bornbench.mrf.approximation import Approximation, contraction_room, state_mask
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF, ZERO_PARTITION, offsets_of

# Most trees and easy models settle within this many passes, and damping would only slow them.
_UNDAMPED_STEPS = 20


def loopy_bp(
    model: MRF, *, steps: int = 1000, damping: float = 0.5, tolerance: float = 1e-8
) -> Approximation:
    """Exact on a tree. `log_z` is the Bethe estimate."""
    require_at_least(1, steps=steps)
    require_damping(damping)
    graph, mask = incidence_of(model), state_mask(model)
    starts = offsets_of(model.cardinalities)
    link_starts = offsets_of(model.cardinalities[model.scopes])
    beliefs, messages = np.zeros((2, starts[-1])), np.zeros((2, link_starts[-1]))
    work = np.empty(contraction_room(model))
    # Around a loop of hard constraints a log message can double at every pass. No true odds are
    # longer than all the factors together can make them.
    lowest = -2 * np.abs(model.log_tables[np.isfinite(model.log_tables)]).sum() - 700
    orders = np.arange(model.n_factors), np.arange(model.n_factors)[::-1].copy()

    def sweep(order: np.ndarray, kept: float) -> float:
        return propagate(graph, order, starts, link_starts, beliefs, messages, kept, lowest, work)

    residuals: list[float] = []
    for step in range(steps):
        residuals.append(sweep(orders[step % 2], float(damping) * (step >= _UNDAMPED_STEPS)))
        if not residuals[-1] > tolerance:
            break

    log_beliefs = np.full(mask.shape, -np.inf)
    log_beliefs[mask] = np.where(beliefs[1] > 0, -np.inf, beliefs[0])
    norms = np.logaddexp.reduce(log_beliefs, axis=1)
    if math.isnan(residuals[-1]) or norms.min() == -np.inf:
        raise InputError(ZERO_PARTITION)
    sweep(orders[0], 1.0)
    degrees = np.diff(graph.link_offsets)
    bethe = sum_of_factors(graph, messages[1], link_starts, True, work) + (1 - degrees) @ norms
    marginals = np.exp(log_beliefs - norms[:, None])
    return Approximation(marginals, float(bethe), residuals[-1] <= tolerance, residuals)


def require_damping(damping: float) -> None:
    if not 0 <= damping < 1:
        raise InputError(f"damping must be at least 0 and below 1, not {damping}.")
