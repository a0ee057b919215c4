"""Figures of merit: distances, effective sample size, convergence and the correlation map."""

from typing import TYPE_CHECKING

from bornbench.lazy import lazy_exports

if TYPE_CHECKING:
    from bornbench.formats.saved_draws import load_draws
    from bornbench.metrics.autocorrelation import effective_sample_size, split_rhat
    from bornbench.metrics.distances import fidelity, kl_divergence, total_variation
    from bornbench.metrics.placement import explanation, place
    from bornbench.metrics.scoring import Score, score_draws

__all__ = [
    "Score",
    "effective_sample_size",
    "explanation",
    "fidelity",
    "kl_divergence",
    "load_draws",
    "place",
    "score_draws",
    "split_rhat",
    "total_variation",
]
__getattr__, __dir__ = lazy_exports(__name__)
