"""Annealed importance sampling: on any model, and in vector lanes on a binary pairwise one."""

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import kernel
from bornbench.kernels.random import fill_logistic
from bornbench.kernels.sites import locate, redraw
from bornbench.kernels.vectors import exceeds, full, load, pack_bits, store, to_float, unpack_bits

LANES = 32


@kernel(allocates=False)
def anneal(
    graph: Incidence,
    free: np.ndarray,
    betas: np.ndarray,
    rng: np.random.Generator,
    states: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
    log_ratios: np.ndarray,
) -> None:
    """Take each state through `betas`, with a Gibbs sweep at all but the first and last.

    If it was drawn at the first beta, exp(`log_ratios`) has the mean Z(last) / Z(first).
    """
    for particle in range(len(states)):
        state = states[particle]
        locate(graph, state, entries)
        for step in range(1, len(betas)):
            log_weight = 0.0
            for entry in entries:
                log_weight += graph.log_tables[entry]
            log_ratios[particle] += (betas[step] - betas[step - 1]) * log_weight
            if step + 1 < len(betas):
                for variable in free:
                    redraw(graph, variable, betas[step], rng.random(), state, entries, weights)


@kernel(allocates=False)
def anneal_in_lanes(
    model: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    betas: np.ndarray,
    streams: np.ndarray,
    noise: np.ndarray,
    values: np.ndarray,
    gains: np.ndarray,
    states: np.ndarray,
    log_weights: np.ndarray,
    log_ratios: np.ndarray,
) -> None:
    """As `anneal`, with a sweep at the last beta too, for `states[variable, particle]`.

    The particles are a multiple of LANES, and their `log_weights` are kept up to date. `values`
    has room for LANES of them, and `gains` for a number each.
    """
    fields, offsets, neighbours, weights = model
    n, size = states.shape
    used = len(noise)
    for first in range(0, size, LANES):
        own_weights, own_ratios = log_weights[first:], log_ratios[first:]
        for row in range(n):
            store(values, row * LANES, to_float(load(states, row * size + first, LANES)))
        for step in range(1, len(betas)):
            for lane in range(LANES):
                own_ratios[lane] += (betas[step] - betas[step - 1]) * own_weights[lane]
            beta, done = np.float32(betas[step]), 0
            while done < n:
                if used == len(noise):
                    fill_logistic(streams, noise)
                    used = 0
                stop = min(n, done + (len(noise) - used) // LANES)
                gain = full(LANES, np.float32(0))
                for variable in range(np.uint64(done), np.uint64(stop)):
                    field = full(LANES, fields[variable])
                    slot, end = offsets[variable], offsets[variable + np.uint64(1)]
                    while slot < end:
                        others = load(values, neighbours[slot] * LANES, LANES)
                        field = field + others * weights[slot]
                        slot += np.uint64(1)
                    new = to_float(exceeds(field * beta, load(noise, used, LANES)))
                    used += LANES
                    place = np.int64(variable) * LANES
                    gain = gain + field * (new - load(values, place, LANES))
                    store(values, place, new)
                # Moved to float64 every few variables, so that rounding does not grow with n.
                store(gains, 0, gain)
                for lane in range(LANES):
                    own_weights[lane] += gains[lane]
                done = stop
        for row in range(n):
            bits = pack_bits(exceeds(load(values, row * LANES, LANES), 0.5))
            store(states, row * size + first, unpack_bits(bits, LANES))
