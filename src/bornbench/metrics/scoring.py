"""Score any draws against their model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bornbench.errors import InputError
from bornbench.metrics.convergence import MIN_ESS, Fault, Remedy, chain_faults, truth_faults
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.truth import Truth, distances, find_truth
from bornbench.mrf.model import MRF
from bornbench.streams import stream

# An estimate of tau this many times under the exact value has missed a slow part of the chain.
_EXACT_TAU_SLACK = 3
_HIDDEN_SLOWNESS = 20


@dataclass(frozen=True)
class Score:
    """`metrics` are finite, and `notes` say why draws are not converged."""

    metrics: dict[str, float]
    notes: list[str]
    evidence: Evidence
    truth: Truth | None


def score_draws(
    model: MRF,
    states: ArrayLike,
    *,
    independent: bool = False,
    ordered: bool = True,
    tau_exact: float | None = None,
    rng: np.random.Generator | None = None,
    advice: Mapping[Remedy, str] | None = None,
) -> Score:
    """The ESS, convergence and distance from the truth of `states[chain, draw, variable]`.

    Draws that are `independent` by construction are judged against the truth alone.
    Those that are not `ordered`, as when counted or sorted, are too, and get no ESS.
    `tau_exact` is the Hamming weight's true time, if known. `rng` simulates the floors.
    `advice` rewords the remedies in the notes, for draws that no sampler of ours made.
    """
    checked, rng = _checked(model, states), rng or stream(0, "floors")
    if not ordered:  # shuffled, so that evenly spaced draws are a fair sample
        rows = checked.reshape(-1, model.n)
        checked = rows.take(rng.permutation(len(rows)), axis=0)[None]
        independent = True
    evidence, truth = Evidence(model, checked), find_truth(model)
    metrics, notes = _mixing_metrics(evidence) if ordered else {}, []
    if truth:
        metrics |= distances(model, evidence.states, evidence.series, truth, rng)
    faults = [] if independent else list(chain_faults(evidence, truth))
    faults += truth_faults(evidence, truth, metrics.get("tv"), independent)
    if not ordered:
        verdict = {"converged": float(not faults)} if truth or faults else {}
        return Score(metrics | verdict, _reasons(faults, advice), evidence, truth)

    # Where the Hamming weight is conserved, the slowest variable stands in for it.
    unmeasured = evidence.count if independent else evidence.chains
    worst = metrics.get("ess_worst", unmeasured)
    ess = metrics.get("ess", worst)
    if tau_exact and not independent and ess * tau_exact > _EXACT_TAU_SLACK * evidence.count:
        ess = max(1, evidence.count / tau_exact)
        metrics.pop("ess_se", None)
        reason = "The draws show too little of the chain, so the ESS comes from its exact tau."
        notes.append(reason)
        if ess < MIN_ESS:
            faults.append(Fault(reason, ess))
    if faults:
        ess = max(1, min(ess, worst, *(fault.ess_limit for fault in faults)))
        metrics["ess_worst"] = ess
        metrics.pop("ess_se", None)
        notes = _reasons(faults, advice)
    elif not independent and evidence.variable_mixing is None:
        notes.append("The model has in effect one state, so each chain counts as one draw.")
        metrics["point_mass"] = True
    elif not independent and ess > _HIDDEN_SLOWNESS * worst:
        notes.append("The Hamming weight hides a slow variable, so the ESS is that variable's.")
        ess = worst
        metrics.pop("ess_se", None)
    metrics |= {"ess": ess, "tau": evidence.count / ess, "converged": not faults}
    return Score({name: float(value) for name, value in metrics.items()}, notes, evidence, truth)


def _reasons(faults: list[Fault], advice: Mapping[Remedy, str] | None) -> list[str]:
    reasons = (fault.advised(advice or {}) for fault in faults)
    return ["Not converged. " * (not k) + reason for k, reason in enumerate(reasons)]


def _mixing_metrics(evidence: Evidence) -> dict[str, float]:
    metrics = {}
    if variables := evidence.variable_mixing:
        metrics["ess_worst"] = evidence.count / np.nanmax(variables.tau)
        metrics["rhat"] = metrics["rhat_worst"] = np.nanmax(variables.rhat)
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
            f"The draws of variable {variable} must lie in 0 to "
            f"{model.cardinalities[variable] - 1}. For spins s, pass (s + 1) // 2."
        )
    return np.ascontiguousarray(values, dtype=model.state_dtype)
