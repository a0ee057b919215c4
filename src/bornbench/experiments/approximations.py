"""Mean field and loopy belief propagation on one model, scored against exact inference."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

from bornbench.errors import require_at_least
from bornbench.experiments.result import Result
from bornbench.experiments.stopwatch import timed
from bornbench.metrics.distances import marginal_errors, marginal_mae
from bornbench.mrf.approximation import Approximation
from bornbench.mrf.belief_propagation import loopy_bp, require_damping
from bornbench.mrf.exact import TooWideError, log_partition, solve
from bornbench.mrf.families import random_mrf
from bornbench.mrf.mean_field import mean_field, product_fidelity
from bornbench.mrf.model import MRF, Graph
from bornbench.streams import stream


@dataclass(frozen=True)
class MeanField:
    """Score `mean_field` against exact inference.

    Args:
        graph: Builds the model.
        seed: Of the starting points.
        steps: The most sweeps from each start.
        restarts: The number of starts.
    """

    graph: Graph
    seed: int = 0
    steps: int = 1000
    restarts: int = 16

    headline: ClassVar = ("fidelity", "marginal_mae", "log_z_error", "converged")

    def __post_init__(self) -> None:
        require_at_least(1, steps=self.steps, restarts=self.restarts)
        require_at_least(0, seed=self.seed)

    def run(self) -> Result:
        model = self.graph.build()
        found, result = _scored(model, self._fit)
        metrics = {
            **result.metrics,
            "n_params": (model.cardinalities[model.free_variables] - 1).sum(),
        }
        if "log_z_error" in metrics:
            metrics["kl"] = -metrics["log_z_error"]
            with suppress(TooWideError):
                metrics["fidelity"] = product_fidelity(
                    model, found.marginals, found.log_z + metrics["kl"]
                )
        return replace(result, metrics=metrics)

    def _fit(self, model: MRF) -> Approximation:
        rng = stream(self.seed, "mean field")
        return mean_field(model, rng, steps=self.steps, restarts=self.restarts)


@dataclass(frozen=True)
class LoopyBp:
    """Score `loopy_bp` against exact inference.

    Args:
        graph: Builds the model.
        steps: The most sweeps.
        damping: The weight of the old message in each update.
    """

    graph: Graph
    steps: int = 1000
    damping: float = 0.5

    headline: ClassVar = ("marginal_mae", "log_z_error", "converged")

    def __post_init__(self) -> None:
        require_at_least(1, steps=self.steps)
        require_damping(self.damping)

    def run(self) -> Result:
        return _scored(self.graph.build(), self._fit)[1]

    def _fit(self, model: MRF) -> Approximation:
        return loopy_bp(model, steps=self.steps, damping=self.damping)


def _scored(model: MRF, fit: Callable[[MRF], Approximation]) -> tuple[Approximation, Result]:
    fit(random_mrf("chain", 2))  # loads the kernels
    found, seconds = timed(lambda: fit(model))
    metrics = {
        "converged": float(found.converged),
        "iterations": len(found.residuals),
        "log_z_estimate": found.log_z,
        "n_variables": model.n,
        "train_seconds": seconds,
    }
    notes = []
    if not found.converged:
        notes.append(
            f"Still changing by {found.residuals[-1]:.2g} after {len(found.residuals)} iterations; "
            "the figures are those of the last one."
        )
    try:
        truth = solve(model)
        metrics["marginal_mae"] = marginal_mae(
            found.marginals, truth.marginals, model.free_variables
        )
        metrics["marginal_max_error"] = marginal_errors(found.marginals, truth.marginals).max()
        metrics["log_z_error"] = found.log_z - truth.log_z
    except TooWideError:
        notes.append("The model is too wide for exact marginals, so these are not scored.")
        with suppress(TooWideError):
            metrics["log_z_error"] = found.log_z - log_partition(model)
    artifacts = {"marginals.npz": {"marginals": found.marginals, **model.name_arrays()}}
    return found, Result(metrics, {"residual": found.residuals}, artifacts, notes)
