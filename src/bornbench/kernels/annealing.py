"""Annealed importance sampling on any model."""

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import kernel
from bornbench.kernels.sites import locate, redraw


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
