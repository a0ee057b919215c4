"""Swendsen-Wang cluster steps on Ising and Potts models, by union-find."""

import math
from typing import NamedTuple

import numpy as np

from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.sites import record

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_UNIT = 2.0**53


class PottsTerms(NamedTuple):
    """log P(x) = sum fields[i, x_i] + sum couplings_ij [x_i = x_j] + constant."""

    fields: np.ndarray  # (variables, states); -inf for a zero
    edges: np.ndarray  # (edges, 2), of uint32
    couplings: np.ndarray
    has_fields: bool
    recolours: bool  # over two states and no negative coupling: a cluster may take any state


class Forest(NamedTuple):
    """Work space for a cluster step."""

    parents: np.ndarray  # per variable: one of its cluster that is numbered no higher
    bonds: np.ndarray
    choices: np.ndarray  # per root
    scores: np.ndarray  # per root and choice


def new_forest(model: PottsTerms) -> Forest:
    """Room for a step on this model."""
    n = len(model.fields)
    return Forest(
        parents=np.empty(n, np.uint32),
        bonds=np.empty(len(model.edges) + 1, np.uint32),
        choices=np.empty(n, np.uint32),
        scores=np.empty((n if model.has_fields else 0, model.fields.shape[1])),
    )


@helper(allocates=False, forceinline=True)
def _random_bits(seed: np.uint64, index: int) -> np.int64:
    """53 bits of output `index` of SplitMix64 (Steele, Lea and Flood 2014), which needs no call."""
    word = seed + np.uint64(index) * _GOLDEN
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((word ^ (word >> np.uint64(31))) >> np.uint64(11))


@helper(allocates=False, forceinline=True)
def unite(parents: np.ndarray, one: int, other: int) -> None:
    """Join two clusters, by Rem's algorithm with splicing (Patwary, Blair and Manne 2010)."""
    here, there = np.uint32(one), np.uint32(other)
    while parents[here] != parents[there]:
        if parents[here] < parents[there]:
            here, there = there, here
        above = parents[here]
        parents[here] = parents[there]
        here = above


@helper(allocates=False, forceinline=True)
def _grow_clusters(
    model: PottsTerms,
    beta: float,
    state: np.ndarray,
    forest: Forest,
    low: int,
    high: int,
    seed: np.uint64,
) -> None:
    """Bond satisfied edges with probability 1 - exp(-beta |J|), and find each variable's root.

    Unequal ends are bonded only if they hold the two states that this step exchanges.
    """
    edges, parents, bonds = model.edges, forest.parents, forest.bonds
    count, strength, threshold = np.uint64(0), 0.0, 0
    for edge in range(np.uint64(len(edges))):
        coupling = model.couplings[edge]
        if abs(coupling) != strength:
            strength = abs(coupling)
            threshold = int(-math.expm1(-beta * strength) * _UNIT)
        one, other = state[edges[edge, 0]], state[edges[edge, 1]]
        opposed = (min(one, other) == low) & (max(one, other) == high)
        satisfied = ((coupling > 0) & (one == other)) | ((coupling < 0) & opposed)
        bonds[count] = edge  # listed without a branch, which could not be predicted
        count += np.uint64(satisfied & (_random_bits(seed, edge) < threshold))
    for variable in range(len(parents)):
        parents[variable] = variable
    for bond in range(count):
        unite(parents, edges[bonds[bond], 0], edges[bonds[bond], 1])
    for variable in range(len(parents)):
        parents[variable] = parents[parents[variable]]


@helper(allocates=False, forceinline=True)
def _choose(scores: np.ndarray, beta: float, uniform: float) -> int:
    """An index drawn in proportion to exp(beta * scores), which become running totals."""
    peak, total, choice = -np.inf, 0.0, 0
    for score in scores:
        peak = max(peak, score)
    for index in range(len(scores)):
        if scores[index] > -np.inf:
            total += math.exp(beta * (scores[index] - peak))
        scores[index] = total
    for index in range(len(scores) - 1):
        choice += scores[index] <= uniform * total
    return choice


@helper(allocates=False)
def cluster_step(
    model: PottsTerms, beta: float, state: np.ndarray, forest: Forest, rng: np.random.Generator
) -> None:
    """One Swendsen-Wang (1987) step under P^beta, on a `state` of any unsigned type.

    Each cluster is redrawn from its fields. Unless `model.recolours`, it keeps or exchanges two
    states chosen for the whole step (Wang, Swendsen and Kotecky 1989), which for Ising is a flip.
    """
    n, q = model.fields.shape
    low, high = 0, 1
    if q > 2 and not model.recolours:
        first = int(rng.random() * q)
        second = (first + 1 + int(rng.random() * (q - 1))) % q
        low, high = min(first, second), max(first, second)
    seed = np.uint64(rng.random() * _UNIT)
    _grow_clusters(model, beta, state, forest, low, high, seed)
    roots, choices, scores = forest.parents, forest.choices, forest.scores
    options, used = q if model.recolours else 2, len(model.edges)
    if model.has_fields:
        for variable in range(n):
            root, held = roots[variable], np.int64(state[variable])
            for option in range(options):
                value = option if model.recolours else _exchanged(held, low, high, option)
                so_far = 0.0 if root == variable else scores[root, option]
                scores[root, option] = so_far + model.fields[variable, value]
        for root in range(n):
            if roots[root] == root:
                uniform = _random_bits(seed, used + root) / _UNIT
                choices[root] = _choose(scores[root, :options], beta, uniform)
    else:
        for root in range(n):
            choices[root] = ((_random_bits(seed, used + root) >> 13) * options) >> 40
    for variable in range(n):
        choice = np.int64(choices[roots[variable]])
        held = np.int64(state[variable])
        state[variable] = choice if model.recolours else _exchanged(held, low, high, choice)


@helper(allocates=False, forceinline=True)
def _exchanged(value: int, low: int, high: int, exchange: int) -> int:
    return value ^ ((low ^ high) * (exchange & ((value == low) | (value == high))))


@helper(allocates=False)
def potts_log_weight(model: PottsTerms, state: np.ndarray) -> float:
    """The log weight of a state, less the model's constant."""
    total = 0.0
    for edge in range(len(model.edges)):
        equal = state[model.edges[edge, 0]] == state[model.edges[edge, 1]]
        total += model.couplings[edge] * equal
    if model.has_fields:
        for variable in range(len(model.fields)):
            total += model.fields[variable, state[variable]]
    return total


@kernel(allocates=False)
def run_clusters(
    model: PottsTerms,
    forest: Forest,
    burn_in: int,
    thin: int,
    rng: np.random.Generator,
    states: np.ndarray,
    out: np.ndarray,
) -> None:
    """Run a chain from each row of `states`."""
    for chain in range(len(states)):
        for draw in range(out.shape[1]):
            for _ in range(thin if draw else burn_in + thin):
                cluster_step(model, 1.0, states[chain], forest, rng)
            record(states[chain], out[chain, draw])
