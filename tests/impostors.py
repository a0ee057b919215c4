"""Models too wide to solve, and wrong samplers of them. The tests and a benchmark share these."""

import numpy as np

from bornbench.mrf import MRF
from bornbench.mrf.mean_field import mean_field
from bornbench.samplers import SweepGibbs

SHAPE = (4, 3000)


def sk(n=64, beta=0.9, seed=0):
    """Above its glass transition, so that thinned sweeps are as good as exact."""
    edges = np.column_stack(np.triu_indices(n, 1))
    couplings = np.random.default_rng(seed).normal(0, beta / n**0.5, len(edges))
    return MRF.from_pairwise(np.zeros(n), edges, couplings, spins=True)


def lattice_edges(side, dimensions):
    sites = np.arange(side**dimensions).reshape((side,) * dimensions)
    return np.concatenate(
        [np.c_[sites.ravel(), np.roll(sites, 1, axis).ravel()] for axis in range(dimensions)]
    )


def cubic_glass(side=6, beta=0.5, seed=0):
    edges, rng = lattice_edges(side, 3), np.random.default_rng(seed)
    fields, couplings = rng.normal(0, beta / 2, side**3), rng.normal(0, beta, len(edges))
    return MRF.from_pairwise(fields, edges, couplings, spins=True)


def potts(side=16, states=3, beta=0.7):
    factors = [(edge, beta * np.eye(states)) for edge in lattice_edges(side, 2).tolist()]
    return MRF.from_factors([states] * side**2, factors)


def sound(model, rng, thin=10):
    return SweepGibbs(thin=thin, burn_in=200).sample(model, rng).states


def without_median_edge(model):
    factors = list(model.factors())
    edges = [k for k, factor in enumerate(factors) if len(factor.scope) == 2]
    edges.sort(key=lambda k: np.ptp(factors[k].log_table))
    del factors[edges[len(edges) // 2]]
    return MRF.from_factors(model.cardinalities, factors)


def with_field(model, strength):
    table = np.zeros(model.cardinalities[5])
    table[0] = strength
    return MRF.from_factors(model.cardinalities, [*model.factors(), ([5], table)])


def flipped(model, states, share, rng):
    moved = rng.random(states.shape) < share
    return (states + moved) % model.cardinalities


def swapped(states):
    order = np.arange(states.shape[2])
    order[[3, 40]] = 40, 3
    return states[..., order]


def with_shuffled_column(states, rng):
    changed = states.copy()
    changed[..., 7] = rng.permuted(states[..., 7], axis=1)
    return changed


def repeated(states, times, rng):
    rows = states.reshape(-1, states.shape[2])
    return rng.permutation(np.repeat(rows[::times], times, axis=0)).reshape(states.shape)


def with_noise(model, states, share, rng):
    return np.where(rng.random((*SHAPE, 1)) < share, uniform(model, rng), states)


def uniform(model, rng):
    return rng.integers(model.cardinalities, size=(*SHAPE, model.n))


def product(model, rng):
    cumulative = mean_field(model, rng).marginals.cumsum(axis=1)[:, :-1]
    return (rng.random((*SHAPE, model.n, 1)) > cumulative).sum(axis=3)


def likeliest(model, rng):
    states = SweepGibbs(thin=5, draws=3300, burn_in=200).sample(model, rng).states
    best = np.sort(np.argsort(-model.log_weight(states))[:, : SHAPE[1]])
    return np.take_along_axis(states, best[..., None], axis=1)


# Each takes the model, sound draws of it and a generator.
IMPOSTORS = {
    "uniform states": lambda model, _, rng: uniform(model, rng),
    "5% too hot": lambda model, _, rng: sound(model.tempered(0.95), rng),
    "5% too cold": lambda model, _, rng: sound(model.tempered(1.05), rng),
    "1% too cold": lambda model, _, rng: sound(model.tempered(1.01), rng),
    "a median edge dropped": lambda model, _, rng: sound(without_median_edge(model), rng),
    "a stray field of 0.3": lambda model, _, rng: sound(with_field(model, 0.3), rng),
    "two columns swapped": lambda _, states, rng: swapped(states),
    "one column shuffled": lambda _, states, rng: with_shuffled_column(states, rng),
    "1% of values flipped": lambda model, states, rng: flipped(model, states, 0.01, rng),
    "0.1% of values flipped": lambda model, states, rng: flipped(model, states, 0.001, rng),
    "2% of draws uniform": lambda model, states, rng: with_noise(model, states, 0.02, rng),
    "mean field": lambda model, _, rng: product(model, rng),
    "the likeliest 91% kept": lambda model, _, rng: likeliest(model, rng),
    "each draw twice, shuffled": lambda _, states, rng: repeated(states, 2, rng),
    "one chain given four times": lambda _, states, rng: states[[0, 0, 0, 0]],
    "300 draws in a cycle": lambda _, states, rng: np.tile(states[:, :300], (1, 10, 1)),
}
