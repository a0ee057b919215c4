"""Chains that alternate local Metropolis moves with independent proposals."""

import math
from typing import NamedTuple

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.metropolis import Chains, metropolis_step

UNIFORM_SHARE = 0.01  # of the proposals, so that every state can be reached and left


class Density(NamedTuple):
    """A proposal q on bits: its `table` of probabilities or, if that is empty, an MPS.

    Site k holds bit `order[k]`, and its (bonds[k], 2, bonds[k + 1]) tensor is next in `tensors`.
    """

    table: np.ndarray
    order: np.ndarray = np.empty(0, np.int64)
    bonds: np.ndarray = np.ones(1, np.int64)
    tensors: np.ndarray = np.empty(0)


@helper(allocates=False, fastmath={"reassoc", "contract"})
def _log_mps(density: Density, bits: np.ndarray, scratch: np.ndarray) -> float:
    vector, following = scratch[0], scratch[1]
    vector[0], start, log = 1.0, 0, 0.0
    for site in range(len(density.order)):
        left, right = density.bonds[site], density.bonds[site + 1]
        for column in range(right):
            following[column] = 0
        for row in range(left):
            entries = density.tensors[start + (2 * row + bits[density.order[site]]) * right :]
            scale = vector[row]
            for column in range(right):
                following[column] += scale * entries[column]
        norm = 0.0
        for column in range(right):
            norm += following[column] ** 2
        if norm == 0:
            return -np.inf
        scale = 1 / math.sqrt(norm)
        for column in range(right):
            vector[column] = scale * following[column]
        start, log = start + 2 * left * right, log + math.log(norm)
    return log


@helper(allocates=False)
def _log_proposal(density: Density, bits: np.ndarray, scratch: np.ndarray) -> float:
    """ln of q mixed with the uniform distribution."""
    if len(density.table):
        index = np.int64(0)
        for place in range(len(bits)):
            index |= np.int64(bits[place]) << place
        log = np.log(density.table[index])
    else:
        log = _log_mps(density, bits, scratch)
    uniform = math.log(UNIFORM_SHARE) - len(bits) * math.log(2)
    return np.logaddexp(math.log1p(-UNIFORM_SHARE) + log, uniform)


@kernel()
def run_hybrid(
    graph: Incidence,
    chains: Chains,
    free: np.ndarray,
    density: Density,
    proposals: np.ndarray,
    first_step: int,
    local_moves: int,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """A step for each of `proposals[chain]`, which are draws from q of the variables `free`.

    Returns how many proposals, and how many local moves, were accepted.
    """
    scratch, bits = np.empty((2, density.bonds.max())), np.empty(len(free), np.uint8)
    accepted = flips = 0
    for chain in range(len(proposals)):
        state, old = chains.states[chain], np.nan  # ln q of the state, where it is known
        for place in range(len(free)):
            bits[place] = state[free[place]]
        for step in range(proposals.shape[1]):
            for _ in range(local_moves):
                at = int(rng.random() * len(free))
                bits[at] ^= 1
                one, value = free[at : at + 1], bits[at : at + 1]
                # No draw is due at a step before the first.
                if metropolis_step(graph, chains, chain, np.int64(-1), one, value, rng.random()):
                    flips, old = flips + 1, np.nan
                else:
                    bits[at] ^= 1
            proposal, is_uniform = proposals[chain, step], rng.random() < UNIFORM_SHARE
            is_same = True
            for place in range(len(free)):
                if is_uniform:
                    proposal[place] = rng.random() < 0.5
                is_same &= proposal[place] == bits[place]
            old = _log_proposal(density, bits, scratch) if math.isnan(old) else old
            new = old if is_same else _log_proposal(density, proposal, scratch)
            threshold = rng.random() * math.exp(new - old)
            moves = metropolis_step(
                graph, chains, chain, first_step + step, free, proposal, threshold
            )
            if moves:
                old = new
                for place in range(len(free)):
                    bits[place] = proposal[place]
            accepted += moves or is_same
    return accepted, flips
