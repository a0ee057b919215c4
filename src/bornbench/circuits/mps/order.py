"""Orders of the variables along an MPS that keep dependent ones close together."""

from collections.abc import Iterator

import numpy as np

from bornbench.circuits.mps.terms import Terms
from bornbench.mrf.elimination import banded_order, ranks_of

_MAX_SIFTED = 300
_SIFTING_PASSES = 6


def candidate_orders(
    terms: Terms, edges: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """The given numbering, a banded one and, for smaller models, ones fitted to the couplings."""
    n = len(terms.fields)
    banded = banded_order(n, edges)[::-1].copy()
    yield np.arange(n)
    yield banded
    if n <= _MAX_SIFTED:
        dependence = _dependence(terms)
        for power in 1, 0.5, 0.25:
            weights = dependence**power
            starts = [banded, _spectral(weights), rng.permutation(n)]
            sifted = [_sifted(weights, start) for start in starts]
            best = min(sifted, key=lambda order: _length(weights, order))
            yield best
            yield best[::-1]


def short_order(weights: np.ndarray) -> np.ndarray:
    """An order in which the pairs of most weight are close. `weights` is symmetric."""
    order = _spectral(weights)
    return _sifted(weights, order) if len(weights) <= _MAX_SIFTED else order


def _dependence(terms: Terms) -> np.ndarray:
    """How entangled each pair would be under the fields and one factor: det(sqrt(p_ij))^2."""
    n = len(terms.fields)
    weights = np.zeros((n, n))
    for scope, table in terms.factors:
        axes = range(len(scope))
        for axis in axes:
            table = table + terms.fields[scope[axis]].reshape(2, *[1] * (len(scope) - 1 - axis))
        belief = np.exp(table - max(table.max(), -1e300))
        for second in axes:
            for first in range(second):
                pair = np.einsum(belief, axes, [first, second])
                (a, b), (c, d) = np.sqrt(pair / max(pair.sum(), 1)).tolist()
                weights[scope[first], scope[second]] += (a * d - b * c) ** 2 + 1e-9
    return weights + weights.T


def _spectral(weights: np.ndarray) -> np.ndarray:
    laplacian = np.diag(weights.sum(axis=1)) - weights
    return np.argsort(np.linalg.eigh(laplacian)[1][:, min(1, len(weights) - 1)], kind="stable")


def _length(weights: np.ndarray, order: np.ndarray) -> float:
    sites = ranks_of(order)
    return float((weights * np.abs(sites[:, None] - sites)).sum())


def _sifted(weights: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Move each variable in turn to where the weighted length of the edges is least."""
    sites = ranks_of(order)
    # Each variable's weight to its right, less that to its left.
    pulls = (weights * np.sign(sites - sites[:, None])).sum(axis=1)
    for _ in range(_SIFTING_PASSES):
        before = order
        for variable in before:
            here = int((order == variable).argmax())
            rest = np.concatenate([order[:here], order[here + 1 :]])
            own = weights[variable, rest]
            pulls[rest[:here]] -= own[:here]
            pulls[rest[here:]] += own[here:]
            # What the length gains as the variable passes each other one, from the far left.
            gains = pulls[rest] + 2 * own.cumsum() - own - own.sum()
            lengths = np.concatenate([[0], gains.cumsum()])
            there = int(lengths.argmin()) if lengths.min() < lengths[here] - 1e-12 else here
            pulls[rest[:there]] += own[:there]
            pulls[rest[there:]] -= own[there:]
            pulls[variable] = own[there:].sum() - own[:there].sum()
            order = np.concatenate([rest[:there], [variable], rest[there:]])
        if np.array_equal(order, before):
            break
    return order
