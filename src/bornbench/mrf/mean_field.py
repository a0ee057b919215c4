"""Naive mean field: the product distribution q with the least KL(q || P)."""

from collections.abc import Iterator

import numpy as np

from bornbench.errors import require_at_least
from bornbench.kernels.messages import factor_totals, mean_field_sweep
from bornbench.mrf.approximation import Approximation, contraction_room, state_mask
from bornbench.mrf.exact import log_partition
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF, offsets_of
from bornbench.mrf.starts import scattered_starts


def mean_field(
    model: MRF,
    rng: np.random.Generator,
    *,
    steps: int = 1000,
    restarts: int = 16,
    tolerance: float = 1e-8,
) -> Approximation:
    """Coordinate ascent on the mean-field bound (Wainwright and Jordan 2008).

    Args:
        model: The MRF.
        rng: For the starting points.
        steps: The most sweeps from each start.
        restarts: The number of starts.
        tolerance: An ascent stops once a sweep changes less.

    Returns:
        The best start's marginals, and its lower bound on ln Z.
    """
    require_at_least(1, steps=steps, restarts=restarts)
    graph, mask = incidence_of(model), state_mask(model)
    starts = offsets_of(model.cardinalities)
    where = starts[model.scopes]
    work = np.empty((2, contraction_room(model)))

    def ascend(marginals: np.ndarray) -> Approximation:
        q = marginals[mask]
        stale = np.ones(model.n, bool)
        residuals: list[float] = []
        while stale.any() and len(residuals) < steps:
            residuals.append(mean_field_sweep(graph, starts, where, q, stale, tolerance, work))
        marginals[mask] = q
        entropy = -q[q > 0] @ np.log(q[q > 0])
        bound = factor_totals(graph, q, where, False).sum() + entropy
        return Approximation(marginals, float(bound), not stale.any(), residuals)

    return max(map(ascend, _starts(model, mask, restarts, rng)), key=lambda found: found.log_z)


def product_fidelity(model: MRF, marginals: np.ndarray, log_z: float) -> float:
    """Exact without enumeration, since the sum of sqrt(q P) is itself a partition function."""
    with np.errstate(divide="ignore"):
        log_q = np.log(marginals[state_mask(model)])
    product = MRF(
        model.cardinalities,
        np.append(model.scope_offsets, len(model.scopes) + 1 + np.arange(model.n)),
        np.append(model.scopes, np.arange(model.n)),
        np.append(model.table_offsets, len(model.log_tables) + model.cardinalities.cumsum()),
        np.append(model.log_tables, log_q) / 2,
        model.evidence,
    )
    return float(np.exp(2 * log_partition(product) - log_z))


def _starts(
    model: MRF, mask: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Uniform marginals, unless they would put weight on a zero; then single possible states."""
    if np.isfinite(model.log_tables).all():
        yield mask / model.cardinalities[:, None]
        count -= 1
    for state in scattered_starts(model, count, rng):
        yield (np.arange(mask.shape[1]) == state[:, None]).astype(np.float64)
