"""Draws made elsewhere, by an annealer, a quantum device or another program, and their score."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bornbench.data.draws import DrawsReader
from bornbench.errors import InputError
from bornbench.metrics.faults import Remedy
from bornbench.metrics.finite import finite_metrics
from bornbench.metrics.scoring import Score, score_draws
from bornbench.metrics.temperature import likelihood_beta
from bornbench.mrf.exact import TooWideError
from bornbench.mrf.model import MRF, Graph

# What the convergence rules advise, for draws that we did not make.
_ADVICE = {
    Remedy.MORE_CHAINS: "give several chains, or set sampler.independent=true for shots",
    Remedy.MORE_DRAWS: "give longer chains",
    Remedy.MORE_STEPS: "give longer chains",
}


@dataclass(frozen=True)
class DrawsFile(DrawsReader):
    """`independent` draws, such as shots, face no rules on mixing. They took `seconds` to make."""

    independent: bool = False
    seconds: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise InputError(f"seconds must be above 0, not {self.seconds}.")

    def require_readable(self, graph: Graph) -> None:
        """Refuse a file that does not hold draws of this graph's model."""
        self.read(graph.build())

    def score(self, model: MRF, rng: np.random.Generator | None = None, beta: float = 1.0) -> Score:
        """`beta` is the power to which the model was raised: fitted ones are in its units."""
        draws = self.read(model)
        score = score_draws(
            draws.model,
            draws.states,
            independent=self.independent or draws.table.independent,
            ordered=draws.ordered,
            beta=beta,
            rng=rng,
            advice=_ADVICE,
        )
        count, seconds = score.evidence.count, self.seconds or draws.table.seconds
        rated = seconds and not draws.table.distribution
        if rated and not draws.ordered and score.metrics["converged"]:
            score = replace(
                score,
                metrics=score.metrics | {"ess": count, "ess_worst": count},
                notes=[*score.notes, "The ESS and the rate take the reads as independent."],
            )
        metrics, notes = score.metrics | temperature_metrics(score, beta), score.notes
        metrics |= {"n_draws": count, "n_variables": model.n}
        if seconds:
            metrics["sampling_seconds"], costs = seconds, {"ess_per_s": seconds}
            if not self.seconds and (setup := draws.table.setup_seconds):
                metrics["setup_seconds"], costs["ess_per_s_amortized"] = setup, setup + seconds
            if rated and (rates := score.rates(**costs)):
                metrics |= rates | {"draws_per_s": count / seconds}
        if draws.misreading:
            metrics["misread"], notes = 1, []  # the faults found are then not the sampler's
        first = [draws.misreading] if draws.misreading else []
        if not first and "mean_log_weight" in metrics:
            first = _temperature_notes(metrics, beta)
        return replace(score, metrics=finite_metrics(metrics), notes=[*first, *notes, *draws.notes])


def score_file(model: MRF, path: str | Path, **settings: Any) -> Score:
    """The score of the draws in a file. The settings are those of `DrawsFile`."""
    return DrawsFile(Path(path), **settings).score(model)


def temperature_metrics(score: Score, beta: float) -> dict[str, float]:
    """`beta_eff`, in the units of `beta`, and what goes with it."""
    evidence, truth = score.evidence, score.truth
    weights = evidence.log_weights[np.isfinite(evidence.log_weights)]
    metrics = {"impossible_share": 1 - weights.size / evidence.log_weights.size}
    if truth and weights.size:
        metrics["mean_log_weight_exact"] = truth.mean_log_weight
        with suppress(TooWideError):
            if fit := likelihood_beta(evidence.model, weights, evidence.effective_weighed):
                metrics |= {"beta_eff": beta * fit.beta, "beta_eff_se": beta * fit.se}
            return metrics
    if "beta_pseudo" in score.metrics:
        metrics |= {f"beta_eff{end}": score.metrics[f"beta_pseudo{end}"] for end in ("", "_se")}
    return metrics


def _temperature_notes(metrics: dict[str, float], beta: float) -> list[str]:
    if "beta_eff" not in metrics:
        return ["No finite beta fits the draws, as when all are ground states."] if beta else []
    fitted, margin = metrics["beta_eff"], 5 * metrics["beta_eff_se"]
    if fitted < -margin:
        return [
            f"The draws favour unlikely states (beta {fitted:.3g}). If their energy had the "
            "opposite sign, negate the model's weights."
        ]
    if fitted > margin and abs(fitted - beta) > margin:
        return [
            f"The draws fit beta = {fitted:.4g}, not {beta:g}. To score them at that temperature, "
            f"set graph.beta={fitted:.4g}."
        ]
    return []
