"""Figures of merit for draws: distances, effective sample size and convergence."""

from bornbench.metrics.distances import fidelity, kl_divergence, total_variation

__all__ = ["fidelity", "kl_divergence", "total_variation"]
