"""Loopy belief propagation: sum-product on the factor graph."""

import math
from typing import Self

import numpy as np

from bornbench.errors import InputError, require_at_least
from bornbench.kernels.junction_tree import LOG_TINY
from bornbench.kernels.messages import factor_totals, propagate
from bornbench.kernels.plain_messages import Plain, propagate_plain
from bornbench.mrf.approximation import Approximation, contraction_room, state_mask
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF, ZERO_PARTITION, offsets_of
from bornbench.mrf.scaling import scaled_tables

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
        self.outgoing = self._messages[0]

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

    def log_factor_totals(self) -> float:
        """The sum over the factors of the log of each one's total, given its incoming messages."""
        self.sweep(0, 1.0)
        return factor_totals(self._graph, self._messages[1], self._link_starts, True).sum()


class _PlainMessages:
    """The same sweeps in plain weights, several times as fast. Make one with `if_safe`."""

    def __init__(self, model: MRF, weights: np.ndarray, log_scale: float) -> None:
        orders, sizes = np.diff(model.scope_offsets), model.cardinalities[model.scopes]
        starts, link_starts = offsets_of(model.cardinalities), offsets_of(sizes)
        self._model, self._link_starts, self._log_scale = model, link_starts, log_scale
        self._owners = np.arange(link_starts[-1]) + np.repeat(
            starts[model.scopes] - link_starts[:-1], sizes
        )
        # A factor of one variable always sends the same message, so it sends it once.
        outgoing, beliefs = np.ones(link_starts[-1]), np.ones(starts[-1])
        alone = np.repeat(np.repeat(orders == 1, orders), sizes)
        outgoing[alone] = weights[np.repeat(orders == 1, np.diff(model.table_offsets))]
        np.multiply.at(beliefs, self._owners, outgoing)
        if not np.add.reduceat(beliefs, starts[:-1]).all():
            raise InputError(ZERO_PARTITION)
        inverses = np.divide(1, outgoing, out=np.zeros_like(outgoing), where=outgoing > 0)
        work = np.empty((2, 3 * model.cardinalities.max()))
        self._plain = Plain(weights, beliefs, outgoing, inverses, *work)

        factors = np.flatnonzero(orders > 1)
        firsts = model.scope_offsets[factors]
        links = firsts, firsts + 1, firsts + orders[factors] - 1
        columns = [sizes[link] for link in links] + [starts[model.scopes[link]] for link in links]
        columns[2] *= orders[factors] == 3
        self._rows = np.column_stack([*columns, model.table_offsets[factors], link_starts[firsts]])

    @classmethod
    def if_safe(cls, model: MRF) -> Self | None:
        """None unless the kernel takes these factors, and no product of messages can underflow."""
        orders = np.diff(model.scope_offsets)
        peaks, scaled, floors = scaled_tables(model)
        with_zeros = (
            model.table_offsets.searchsorted(np.flatnonzero(scaled == -np.inf), "right") - 1
        )
        most = orders.max(initial=0)
        reach = np.bincount(model.scopes, np.repeat(floors, orders), model.n)
        if most > 3 or (orders[with_zeros] > 1).any() or most * reach.min() < LOG_TINY:
            return None
        return cls(model, np.exp(scaled, out=scaled), peaks.sum())

    def sweep(self, step: int, kept: float) -> float:
        return propagate_plain(self._plain, self._rows, step % 2 == 1, kept)

    def log_beliefs(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self._plain.beliefs)

    def log_factor_totals(self) -> float:
        incoming = self._plain.beliefs[self._owners] * self._plain.inverses
        graph = incidence_of(self._model)._replace(log_tables=self._plain.weights)
        return (
            np.log(factor_totals(graph, incoming, self._link_starts, False)).sum() + self._log_scale
        )


def loopy_bp(
    model: MRF, *, steps: int = 1000, damping: float = 0.5, tolerance: float = 1e-8
) -> Approximation:
    """Sum-product message passing (Pearl 1988; Yedidia, Freeman and Weiss 2005).

    Args:
        model: Any MRF. On a tree the result is exact.
        steps: The most sweeps over the factors.
        damping: The weight of the old message in each update, after the first 20 sweeps.
        tolerance: It stops once no message changes by more.

    Returns:
        The beliefs as marginals, and the Bethe estimate of ln Z.
    """
    require_at_least(1, steps=steps)
    require_damping(damping)
    mask = state_mask(model)
    messages = _PlainMessages.if_safe(model) or Messages(model, _lowest_message(model))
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
    degrees = np.bincount(model.scopes, minlength=model.n)
    bethe = messages.log_factor_totals() + (1 - degrees) @ norms
    return Approximation(marginals, float(bethe), residuals[-1] <= tolerance, residuals)


def _lowest_message(model: MRF) -> float:
    """Around a loop of hard constraints a log message can double at every pass.

    No true odds are longer than all the factors together can make them.
    """
    return -2 * np.abs(model.log_tables[np.isfinite(model.log_tables)]).sum() - 700


def require_damping(damping: float) -> None:
    """Refuse a damping outside [0, 1)."""
    if not 0 <= damping < 1:
        raise InputError(f"damping must be at least 0 and below 1, not {damping}.")
