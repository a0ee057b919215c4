"""Figures of merit for draws: distances, effective sample size and convergence."""

from bornbench.metrics.autocorrelation import effective_sample_size, split_rhat
from bornbench.metrics.distances import fidelity, kl_divergence, total_variation
from bornbench.metrics.scoring import Score, score_draws
from bornbench.metrics.storage import load_draws

__all__ = [
    "Score",
    "effective_sample_size",
    "fidelity",
    "kl_divergence",
    "load_draws",
    "score_draws",
    "split_rhat",
    "total_variation",
]
