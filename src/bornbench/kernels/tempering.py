"""Parallel tempering. Replicas keep their states and trade temperatures."""

import math
from typing import NamedTuple

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.random import fill_logistic
from bornbench.kernels.sites import locate, record, redraw
from bornbench.kernels.vectors import exceeds, full, load, store, to_float

LANES = 32


class Ladder(NamedTuple):
    """Rung 0 has beta = 1. Pair k is the rungs k and k + 1."""

    betas: np.ndarray
    swap_interval: int
    burn_in: int
    thin: int
    holders: np.ndarray  # per chain and rung: the replica that is on it
    log_weights: np.ndarray  # per replica
    acceptance: np.ndarray  # per pair: the sum of its swaps' probabilities after burn-in


@helper(allocates=False)
def _swap(ladder: Ladder, holders: np.ndarray, counted: bool, rng: np.random.Generator) -> None:
    """Offer the even pairs a swap and then the odd ones, so a replica tends to keep its heading."""
    for parity in range(2):
        for pair in range(parity, len(holders) - 1, 2):
            cold, hot = holders[pair], holders[pair + 1]
            gain = ladder.log_weights[hot] - ladder.log_weights[cold]
            chance = math.exp(min(0.0, (ladder.betas[pair] - ladder.betas[pair + 1]) * gain))
            ladder.acceptance[pair] += counted * chance
            if rng.random() < chance:
                holders[pair], holders[pair + 1] = hot, cold


@kernel(allocates=False)
def temper_factors(
    graph: Incidence,
    free: np.ndarray,
    ladder: Ladder,
    rng: np.random.Generator,
    states: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Run one chain, whose replicas are the rows of `states`, on any model."""
    holders, sweeps = ladder.holders[0], 0
    for replica in range(len(states)):
        locate(graph, states[replica], entries[replica])
    for draw in range(len(out)):
        for _ in range(ladder.thin if draw else ladder.burn_in + ladder.thin):
            for rung in range(len(holders)):
                state, own = states[holders[rung]], entries[holders[rung]]
                for variable in free:
                    redraw(graph, variable, ladder.betas[rung], rng.random(), state, own, weights)
            sweeps += 1
            if sweeps % ladder.swap_interval == 0:
                for replica in range(len(states)):
                    total = 0.0
                    for entry in entries[replica]:
                        total += graph.log_tables[entry]
                    ladder.log_weights[replica] = total
                _swap(ladder, holders, sweeps > ladder.burn_in, rng)
        record(states[holders[0]], out[draw])


@kernel(allocates=False)
def temper_pairwise(
    fields: np.ndarray,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    ladder: Ladder,
    rng: np.random.Generator,
    streams: np.ndarray,
    noise: np.ndarray,
    betas: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Run a few chains on a binary pairwise model, with their replicas in vector lanes.

    `values[variable, replica]` has a multiple of LANES columns, and `betas` one entry for each.
    """
    n, width = values.shape
    used, sweeps = len(noise), 0
    for draw in range(out.shape[1]):
        for _ in range(ladder.thin if draw else ladder.burn_in + ladder.thin):
            for lane in range(0, width, LANES):
                for variable in range(n):
                    if used == len(noise):
                        fill_logistic(streams, noise)
                        used = 0
                    field = full(LANES, np.float32(fields[variable]))
                    for slot in range(offsets[variable], offsets[variable + 1]):
                        others = load(values, neighbours[slot] * width + lane, LANES)
                        field = field + others * np.float32(weights[slot])
                    ones = exceeds(field * load(betas, lane, LANES), load(noise, used, LANES))
                    used += LANES
                    store(values, variable * width + lane, to_float(ones))
            sweeps += 1
            if sweeps % ladder.swap_interval == 0:
                _weigh(fields, offsets, neighbours, weights, values, ladder.log_weights)
                for chain in range(len(out)):
                    holders = ladder.holders[chain]
                    _swap(ladder, holders, sweeps > ladder.burn_in, rng)
                    for rung in range(len(holders)):
                        betas[holders[rung]] = ladder.betas[rung]
        for chain in range(len(out)):
            replica = np.uint64(ladder.holders[chain, 0])
            for variable in range(n):
                out[chain, draw, variable] = values[variable, replica] > 0


@helper(allocates=False)
def _weigh(
    fields: np.ndarray,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    log_weights: np.ndarray,
) -> None:
    """Each replica's log weight, in float64 because it sums over the whole model."""
    n, width = values.shape
    for replica in range(width):
        log_weights[replica] = 0.0
    for variable in range(n):
        for replica in range(width):
            log_weights[replica] += fields[variable] * values[variable, replica]
        for slot in range(offsets[variable], offsets[variable + 1]):
            other, weight = neighbours[slot], weights[slot]
            if other < variable:
                for replica in range(width):
                    both = values[variable, replica] * values[other, replica]
                    log_weights[replica] += weight * both
