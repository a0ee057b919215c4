"""Small models, and their distributions by an enumeration of the tests' own."""

import itertools

import numpy as np

from bornbench.mrf import MRF


def all_states(model):
    """Every state, in index order: variable 0 varies fastest."""
    ranges = [range(size) for size in reversed(model.cardinalities)]
    return np.array([state[::-1] for state in itertools.product(*ranges)])


def brute_force(model):
    """(probabilities in index order, ln Z)."""
    factors = list(model.factors())
    weights = np.array(
        [
            np.exp(sum(table[tuple(state[list(scope)])] for scope, table in factors))
            for state in all_states(model)
        ]
    )
    return weights / weights.sum(), np.log(weights.sum())


def random_model(seed, cardinalities, n_factors=6, max_order=3, zeros=0.0):
    """Asymmetric tables on unsorted scopes.

    Zeros spare every entry in which some variable is 0, so single-site moves connect all states.
    """
    rng = np.random.default_rng(seed)
    n = len(cardinalities)
    factors = []
    for _ in range(n_factors):
        scope = rng.choice(n, rng.integers(1, min(n, max_order) + 1), replace=False).tolist()
        table = rng.normal(size=[cardinalities[variable] for variable in scope])
        inner = table[(slice(1, None),) * len(scope)]
        inner[rng.random(inner.shape) < zeros] = -np.inf
        factors.append((scope, table))
    return MRF.from_factors(cardinalities, factors)
