"""Whether draws visit a model's planted states as often as their weight demands.

A planted state has probability w / Z. If the draws are sound, annealing back from them bounds Z
from above, and so that probability from below. On a hot model the bound is tiny and asks nothing.
"""

import math
from collections.abc import Iterator

import numpy as np

from bornbench.metrics.autocorrelation import series_mixing
from bornbench.metrics.convergence import coin_divergence
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.faults import Fault, surprise
from bornbench.metrics.partition_bounds import reverse_bound
from bornbench.mrf.exact import log_partition

# A few visits understate how long a chain can stay.
_STAY_SLACK = 4
# Slower annealing gives a tighter bound, and is paid for only while the verdict is open.
_EFFORTS = 1, 8


def planted_metrics(evidence: Evidence) -> dict[str, float]:
    """`planted_share`, the share of the draws that are planted states, if the model has any."""
    if evidence.model.planted is None:
        return {}
    return {"planted_share": _visits(evidence, evidence.model.planted).any(axis=0).mean()}


def planted_faults(
    evidence: Evidence, independent: bool, log_z_lower: float = -math.inf, solvable: bool = False
) -> Iterator[Fault]:
    """A planted state is drawn too seldom, by Chernoff's bound. The draws must pass the rest."""
    model = evidence.model
    if model.planted is None:
        return
    log_weights = model.log_weight(model.planted)
    if (log_mass := np.logaddexp.reduce(log_weights)) == -np.inf:
        return
    visits = _visits(evidence, model.planted)
    # All of them together, and then each.
    visits = np.concatenate([visits.any(axis=0, keepdims=True), visits])
    seen, parts = visits.mean(axis=(1, 2)), np.exp(np.append(log_mass, log_weights) - log_mass)
    effective = evidence.count / (1 if independent else _tau(evidence, visits))

    def shortfall(log_z: float) -> Fault | None:
        # Whatever Z is, the visits must be shared out by weight.
        due = parts * max(seen[0], math.exp(min(0, log_mass - log_z)))
        log_odds = np.where(seen < due, effective * coin_divergence(seen, due), 0)
        if not seen[0] and log_mass > log_z:  # they outweigh the whole, however few the draws
            log_odds[0] = math.inf
        if log_odds[worst := log_odds.argmax()] <= surprise(len(seen)):
            return None
        return Fault(
            f"The draws miss {'one of ' if worst else ''}the planted states: "
            f"{100 * seen[worst]:.3g}% are there, where the weight calls for at least "
            f"{100 * due[worst]:.3g}%.",
            1 / (due - seen)[worst],
        )

    if not shortfall(log_z_lower):  # no upper bound could then show one
        return
    rows = evidence.states.reshape(-1, model.n)
    bounds = (reverse_bound(model, rows, evidence.rng, effort) for effort in _EFFORTS)
    for log_z in [log_partition(model)] if solvable else bounds:
        if fault := shortfall(log_z):
            yield fault
            return


def _visits(evidence: Evidence, planted: np.ndarray) -> np.ndarray:
    """By planted state, chain and draw."""
    return np.array(
        [[(chain == each).all(axis=1) for chain in evidence.states] for each in planted]
    )


def _tau(evidence: Evidence, visits: np.ndarray) -> float:
    varying = [each for each in visits if each.any() and not each.all()]
    own = [_STAY_SLACK * series_mixing(each.astype(float)).tau[0] for each in varying]
    return float(np.nanmax([1, evidence.worst_tau, *own]))
