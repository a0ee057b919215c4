"""Annealed importance sampling: on any model, and in vector lanes on binary pairwise and Potts."""

from typing import Any

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.random import fill_logistic
from bornbench.kernels.sites import locate, redraw
from bornbench.kernels.vectors import exceeds, full, load, store, to_float, view

LANES = 32

# Fields, offsets, neighbours and weights, as for sweeps. A Potts model's fields are not read.
LaneModel = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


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


@helper(allocates=False, forceinline=True)
def _field(model: LaneModel, values: np.ndarray, variable: Any) -> Any:
    """The log weight that a binary variable gains in state 1."""
    fields, offsets, neighbours, weights = model
    field = full(LANES, fields[variable])
    slot, end = offsets[variable], offsets[variable + np.uint64(1)]
    while slot < end:
        field = field + load(values, neighbours[slot] * LANES, LANES) * weights[slot]
        slot += np.uint64(1)
    return field


@helper(allocates=False, forceinline=True)
def _potts_gain(model: LaneModel, values: np.ndarray, variable: Any, old: Any, new: Any) -> Any:
    """The log weight that a Potts variable gains from `old` to `new`."""
    _, offsets, neighbours, weights = model
    gain = full(LANES, np.float32(0))
    slot, end = offsets[variable], offsets[variable + np.uint64(1)]
    while slot < end:
        others = view(load(values, neighbours[slot] * LANES, LANES), np.int32)
        unlike_old = to_float(exceeds(others ^ view(old, np.int32), 0))
        unlike_new = to_float(exceeds(others ^ view(new, np.int32), 0))
        gain = gain + (unlike_old - unlike_new) * weights[slot]
        slot += np.uint64(1)
    return gain


@kernel(allocates=False)
def anneal_in_lanes(
    model: LaneModel,
    q: int,
    betas: np.ndarray,
    rng: np.random.Generator,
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
    has room for LANES of them, and `gains` for a number each. With `q` over 2 the model is Potts,
    and an update offers a random reflection of the states, which Barker's rule accepts.
    """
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
                    place, threshold = np.int64(variable) * LANES, load(noise, used, LANES)
                    old = load(values, place, LANES)
                    used += LANES
                    if q == 2:
                        field = _field(model, values, variable)
                        new = to_float(exceeds(field * beta, threshold))
                        gain = gain + field * (new - old)
                    else:
                        mirror = full(LANES, np.float32(int(rng.random() * q)))
                        offer = mirror - old + to_float(exceeds(old, mirror)) * q
                        offered = _potts_gain(model, values, variable, old, offer)
                        taken = to_float(exceeds(offered * beta, threshold))
                        new, gain = old + (offer - old) * taken, gain + offered * taken
                    store(values, place, new)
                # Moved to float64 every few variables, so that rounding does not grow with n.
                store(gains, 0, gain)
                for lane in range(LANES):
                    own_weights[lane] += gains[lane]
                done = stop
        for row in range(n):
            source, target = values[row * LANES :], states[row, first:]
            for lane in range(LANES):
                target[lane] = np.int32(source[lane])
