"""The transition matrix of a Swendsen-Wang step, as a sum over the partitions into clusters."""

import math
from functools import reduce
from itertools import combinations

import numpy as np

from bornbench.errors import InputError
from bornbench.kernels.clusters import PottsTerms
from bornbench.metrics.spectral_gap import Transitions
from bornbench.mrf.model import MRF
from bornbench.mrf.potts import potts_of
from bornbench.samplers.transitions import StateSpace, conditionals

MAX_PARTITIONED_STATES = 2**24


def cluster_transitions(model: MRF) -> Transitions:
    """The law of `kernels.clusters.cluster_step`."""
    space = StateSpace(model)
    potts = potts_of(model)
    partitions = min(2 ** len(potts.edges), _bell(len(np.unique(potts.edges))))
    if partitions * space.size > MAX_PARTITIONED_STATES:
        raise InputError(
            "The exact gap of swendsen_wang sums over every state and every way to cluster it, "
            "which stops at 9 spins, or 12 on a chain. Use a smaller model, or experiment=ess."
        )
    pairs = [(0, 1)] if potts.recolours else list(combinations(range(potts.fields.shape[1]), 2))

    def build() -> np.ndarray:
        return reduce(np.add, (_step(space, potts, *pair) for pair in pairs)) / len(pairs)

    return Transitions(space.size, space.mode, build)


def _bell(n: int) -> int:
    """The number of partitions of n things."""
    counts = [1]
    for size in range(n):
        counts.append(sum(math.comb(size, k) * count for k, count in enumerate(counts)))
    return counts[-1]


def _step(space: StateSpace, potts: PottsTerms, low: int, high: int) -> np.ndarray:
    """For the step that exchanges two given states, or that recolours."""
    from scipy.sparse import csr_array

    roots, chances = _clusterings(space, potts, low, high)
    partitions, rows = np.nonzero(chances)
    # A partition's redraws move among the states that agree once each root is made `low`.
    keys = partitions
    for variable in () if potts.recolours else range(space.model.n):
        held, leading = (
            space.states[rows, variable],
            space.states[rows, roots[partitions, variable]],
        )
        keys = keys * potts.fields.shape[1] + np.where(leading == high, low + high - held, held)
    orbits = np.unique(keys, return_inverse=True)[1]
    fields = potts.fields[np.arange(space.model.n), space.states].sum(axis=1)
    bonding = csr_array((chances[partitions, rows], (rows, orbits)))
    return (bonding @ csr_array((conditionals(orbits, fields[rows]), (orbits, rows)))).toarray()


def _clusterings(
    space: StateSpace, potts: PottsTerms, low: int, high: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each partition as its variables' roots, and its chance from each state."""
    from scipy.sparse import csr_array

    roots, chances = np.arange(space.model.n)[None], np.ones((1, space.size))
    for edge, coupling in zip(potts.edges, potts.couplings, strict=True):
        one, other = np.sort(space.states[:, edge], axis=1).T
        satisfied = one == other if coupling > 0 else (one == low) & (other == high)
        log_apart = -abs(coupling) * satisfied
        lower, upper = np.sort(roots[:, edge], axis=1).T[:, :, None]
        both = np.vstack([roots, np.where(roots == upper, lower, roots)])
        roots, places = np.unique(both, axis=0, return_inverse=True)
        merge = csr_array((np.ones(len(both)), (places.ravel(), np.arange(len(both)))))
        chances = merge @ np.vstack([chances * np.exp(log_apart), chances * -np.expm1(log_apart)])
    return roots, chances
