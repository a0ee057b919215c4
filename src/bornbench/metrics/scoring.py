"""Score any draws against their model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bornbench.data.draws import draws_of_object
from bornbench.errors import InputError
from bornbench.metrics.convergence import MIN_ESS, chain_faults, overdrawn, truth_faults
from bornbench.metrics.drift import drift_faults
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.faults import Fault, Remedy
from bornbench.metrics.finite import finite_metrics
from bornbench.metrics.identities import identity_faults
from bornbench.metrics.partition_bounds import forward_bound, reverse_bound, seen_log_mass
from bornbench.metrics.planted import planted_faults, planted_metrics
from bornbench.metrics.temperature import pseudo_likelihood_beta
from bornbench.metrics.truth import Truth, distances, find_truth
from bornbench.mrf.model import MRF
from bornbench.streams import stream

# An estimate of tau this many times under the exact value has missed a slow part of the chain.
_EXACT_TAU_SLACK = 3
_HIDDEN_SLOWNESS = 20


@dataclass(frozen=True)
class Score:
    """`metrics` are finite, and `notes` say why draws failed or are unverified."""

    metrics: dict[str, float]
    notes: list[str]
    evidence: Evidence
    truth: Truth | None

    @property
    def status(self) -> str:
        """`verified` against the truth, `unverified` but passing every check, or `failed`."""
        if not self.metrics["converged"]:
            return "failed"
        return "verified" if self.metrics["verified"] else "unverified"

    def rates(self, **costs: float) -> dict[str, float]:
        """`ess_worst` over each named cost. Draws that failed, or have no ESS, have no rate."""
        if not self.metrics["converged"] or "ess_worst" not in self.metrics:
            return {}
        return {name: self.metrics["ess_worst"] / cost for name, cost in costs.items() if cost > 0}


def score_draws(
    model: MRF,
    states: Any,
    *,
    independent: bool = False,
    ordered: bool = True,
    shots: int | None = None,
    tau_exact: float | None = None,
    beta: float = 1.0,
    rng: np.random.Generator | None = None,
    advice: Mapping[Remedy, str] | None = None,
) -> Score:
    """Check draws against their model, and measure their ESS and distance from the truth.

    Args:
        model: The distribution that the draws should follow.
        states: The draws, as `states[chain, draw, variable]`; a dimod `SampleSet`, matched by
            label; or Qiskit's `BitArray`, counts or probabilities, where bit i is variable i.
        independent: The draws are independent by construction, and face no rules on mixing.
        ordered: False for counted or sorted draws. They are judged as independent, with no ESS.
        shots: The number of shots behind probabilities.
        tau_exact: The Hamming weight's true autocorrelation time, if known.
        beta: The power to which the model was raised. `beta_pseudo` is in its units.
        rng: Simulates the floors, and picks the pairs to follow.
        advice: Rewords the remedies in the notes, for draws that no sampler of ours made.

    Returns:
        The metrics, with `converged` and `verified` among them, and the notes on any fault.
    """
    if draws := draws_of_object(model, states, shots):
        model, states, ordered = draws.model, draws.states, ordered and draws.ordered
        independent = independent or draws.table.independent
    checked, rng = _checked(model, states), rng or stream(0, "floors")
    if not ordered:  # shuffled, so that evenly spaced draws are a fair sample
        rows = checked.reshape(-1, model.n)
        checked = rows.take(rng.permutation(len(rows)), axis=0)[None]
        independent = True
    evidence, truth = Evidence(model, checked, rng, ordered), find_truth(model, rng)
    metrics = _weight_metrics(evidence, beta) | planted_metrics(evidence)
    if truth:
        metrics |= distances(evidence, truth)
    faults = [] if independent else list(chain_faults(evidence, truth))
    faults += truth_faults(evidence, truth, metrics.get("tv"), independent)
    faults += identity_faults(evidence, independent)
    if not truth and not faults:
        faults += _missed_mass(evidence, metrics)
        faults += overdrawn(evidence, metrics["log_z_lower"], independent)
    if not truth and not faults and independent:
        faults += drift_faults(evidence)
    if not faults:
        faults += planted_faults(evidence, independent, metrics["log_z_lower"], bool(truth))
    notes = _add_ess(evidence, independent, tau_exact, metrics, faults) if ordered else []

    too_few = independent and evidence.count < MIN_ESS
    if faults:
        notes = [fault.advised(advice or {}) for fault in faults]
        notes[0] = f"Not converged. {notes[0]}"
    elif not truth:
        notes.append(
            "Unverified: the model is too wide to solve, so a missed mode might not have shown."
        )
    elif too_few:
        notes.append(f"Unverified: under {MIN_ESS} draws can show too little. Give more.")
    metrics |= {"converged": not faults, "verified": bool(truth) and not faults and not too_few}
    return Score(finite_metrics(metrics), notes, evidence, truth)


def _weight_metrics(evidence: Evidence, beta: float) -> dict[str, float]:
    metrics, weights = {}, evidence.log_weights[np.isfinite(evidence.log_weights)]
    if weights.size:
        metrics["mean_log_weight"] = weights.mean()
        metrics["mean_log_weight_se"] = weights.std() / math.sqrt(evidence.effective_weighed)
        metrics["log_z_lower"] = seen_log_mass(weights)
    conditionals = evidence.conditionals
    if conditionals and (
        fit := pseudo_likelihood_beta(conditionals, evidence.score_tau(conditionals))
    ):
        metrics |= {"beta_pseudo": beta * fit.beta, "beta_pseudo_se": abs(beta) * fit.se}
    return metrics


def _missed_mass(evidence: Evidence, metrics: dict[str, float]) -> list[Fault]:
    """Adds the bounds on ln Z to the metrics. They cross if the draws miss most of the mass."""
    model, rng = evidence.model, evidence.rng
    lower = metrics["log_z_lower"] = max(metrics["log_z_lower"], forward_bound(model, rng))
    upper = metrics["log_z_upper"] = reverse_bound(model, evidence.states.reshape(-1, model.n), rng)
    reason = f"The draws miss a mode: they imply ln Z < {upper:.1f}, but it is over {lower:.1f}."
    return [Fault(reason, 1)] if upper < lower else []


def _add_ess(
    evidence: Evidence,
    independent: bool,
    tau_exact: float | None,
    metrics: dict[str, float],
    faults: list[Fault],
) -> list[str]:
    """Adds the figures of mixing, cut down to what the faults allow, and returns their notes."""
    metrics |= _mixing_metrics(evidence)
    notes = []
    # Where the Hamming weight is conserved, the slowest series stands in for it.
    worst = metrics.get("ess_worst", evidence.count if independent else evidence.chains)
    ess = metrics.get("ess", worst)
    if tau_exact and not independent and ess * tau_exact > _EXACT_TAU_SLACK * evidence.count:
        ess = max(1, evidence.count / tau_exact)
        reason = "The draws show too little of the chain, so the ESS comes from its exact tau."
        notes.append(reason)
        if ess < MIN_ESS:
            faults.append(Fault(reason, ess))
    if faults:
        ess = max(1, min(ess, worst, *(fault.ess_limit for fault in faults)))
    elif not independent and evidence.variable_mixing is None:
        notes.append("The model has in effect one state, so each chain counts as one draw.")
        metrics["point_mass"] = True
    elif not independent and ess > _HIDDEN_SLOWNESS * worst:
        notes.append("The Hamming weight hides a slow variable or pair, so the ESS is the worst.")
        ess = worst
    if faults or notes:
        metrics.pop("ess_se", None)
    metrics |= {"ess": ess, "ess_worst": ess if faults else min(ess, worst, evidence.count)}
    metrics["tau"] = evidence.count / ess
    return notes


def _mixing_metrics(evidence: Evidence) -> dict[str, float]:
    metrics = {}
    if followed := evidence.followed:
        metrics["ess_worst"] = evidence.count / evidence.worst_tau
        worst_rhat = max(np.nanmax(each.mixing.rhat) for each in followed)
        metrics["rhat"] = metrics["rhat_worst"] = worst_rhat
    if hamming := evidence.hamming_mixing:
        ess = evidence.count / hamming.tau[0]
        # Madras and Sokal's variance of a sum of autocorrelations over a window.
        relative_error = math.sqrt(2 * (2 * hamming.window[0] + 1) / evidence.count)
        metrics |= {"ess": ess, "ess_se": ess * relative_error, "rhat": hamming.rhat[0]}
        metrics["ess_hamming"] = ess
    return metrics


def _checked(model: MRF, states: ArrayLike) -> np.ndarray:
    values = np.asarray(states)
    if values.ndim != 3 or values.shape[2] != model.n or not values.size:
        raise InputError(
            f"Draws need the shape (chains, draws, {model.n}), not {values.shape}. "
            "For one chain, pass states[None]."
        )
    if values.dtype.kind not in "biu" and (values.dtype.kind != "f" or (values % 1).any()):
        raise InputError("Draws must be whole numbers: the state of each variable, from 0.")
    wrong = values.max(axis=(0, 1)) >= model.cardinalities
    if values.dtype.kind in "if":
        wrong |= values.min(axis=(0, 1)) < 0
    if wrong.any():
        variable = wrong.argmax()
        raise InputError(
            f"The draws of variable {model.name(variable)} must lie in 0 to "
            f"{model.cardinalities[variable] - 1}. For spins s, pass (s + 1) // 2."
        )
    return np.ascontiguousarray(values, dtype=model.state_dtype)
