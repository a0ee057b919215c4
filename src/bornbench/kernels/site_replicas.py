"""Tempering by single-site Gibbs sweeps, on any model."""

import numpy as np

from bornbench.kernels.exchange import Ladders, exchange, note_weights
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import kernel
from bornbench.kernels.sites import locate, record, redraw

# Stands in for beta = 0, at which a zero's log weight times beta would be NaN.
_TINY = 1e-300


@kernel(allocates=False)
def temper_sites(
    graph: Incidence,
    free: np.ndarray,
    ladders: Ladders,
    burn_in: int,
    thin: int,
    rng: np.random.Generator,
    states: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
    log_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Run each ladder in turn. `states` is by replica, and `entries` has room for one ladder's."""
    rungs, draws = len(ladders.betas), out.shape[1]
    for ladder in range(len(out)):
        holders, first = ladders.holders[ladder], ladder * rungs
        for replica in holders:
            locate(graph, states[replica], entries[replica - first])
        for draw in range(draws):
            for _ in range(thin if draw else burn_in + thin):
                for rung in range(rungs):
                    replica, beta = holders[rung], max(ladders.betas[rung], _TINY)
                    state, own = states[replica], entries[replica - first]
                    for variable in free:
                        redraw(graph, variable, beta, rng.random(), state, own, weights)
                    total = 0.0
                    for entry in own:
                        total += graph.log_tables[entry]
                    log_weights[replica] = total
                exchange(ladders, ladder, log_weights, rng)
            note_weights(ladders, ladder, log_weights, draw, draws)
            record(states[holders[0]], out[ladder, draw])
