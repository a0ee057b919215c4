"""The rules by which draws are refused as a sample of their model."""

import math
from collections.abc import Iterator, Mapping
from enum import Enum
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bornbench.metrics.autocorrelation import MIN_DRAWS, Mixing
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.truth import Truth, true_frequencies

# The nominal chance that one rule refuses a sound run.
FALSE_ALARM = 1e-6
RHAT_LIMIT = 1.1
MIN_ESS = 50
MIN_VARIABLE_ESS = 20
# A variable with this ESS in each half chain passes the R-hat rule, however many there are.
_HALF_CHAIN_ESS = 12
# Geyer's sum misses faint slow parts of a series, so its dispersion is given this much slack.
_DISPERSION_SLACK = 4
# Changes come in bursts, so a still series needs several times the Poisson evidence.
_BURST = 4


class Remedy(Enum):
    """What would mend a fault, as advice for a sampler of ours."""

    MORE_CHAINS = "raise sampler.chains"
    MORE_DRAWS = "raise sampler.draws"
    MORE_STEPS = "raise sampler.draws or sampler.thin"


class Fault(NamedTuple):
    """Why the draws are not converged, and the most ESS that they can be given."""

    reason: str
    ess_limit: float
    remedy: Remedy | None = None

    def advised(self, advice: Mapping[Remedy, str]) -> str:
        """The reason with its remedy, in the words of `advice` if it has any."""
        if self.remedy is None:
            return self.reason
        return f"{self.reason.removesuffix('.')}: {advice.get(self.remedy, self.remedy.value)}."


def chain_faults(evidence: Evidence, truth: Truth | None) -> Iterator[Fault]:
    """The ways in which Markov chains show that they have not mixed."""
    if evidence.draws < MIN_DRAWS:
        yield Fault(f"Chains of under {MIN_DRAWS} draws cannot be judged.", 1, Remedy.MORE_DRAWS)
        return
    if evidence.variable_mixing is None or not evidence.series.changes.any():
        if evidence.variable_mixing or not _is_point_mass(evidence, truth):
            yield Fault("The chains are frozen: no variable ever changes.", 1)
        return
    if truth is None and evidence.chains == 1:
        yield Fault(
            "One chain cannot reveal a missed mode, and the model is too wide to solve exactly.",
            1,
            Remedy.MORE_CHAINS,
        )
    yield from _frozen_beside_moving(evidence)
    if truth is None:
        yield from _never_updated(evidence)
    for name, mixing, least_ess in [
        (None, evidence.variable_mixing, MIN_VARIABLE_ESS),
        ("the Hamming weight", evidence.hamming_mixing, MIN_ESS),
        ("the log weight", evidence.log_weight_mixing, 0),
    ]:
        if mixing:
            yield from _unmixed(evidence, name, mixing, least_ess)


def truth_faults(
    evidence: Evidence, truth: Truth | None, tv: float | None, independent: bool
) -> Iterator[Fault]:
    """The ways in which draws miss their model by more than chance allows.

    The limit is the number of exact draws whose standard error would be as large as the miss.
    """
    if (impossible := np.isneginf(evidence.log_weights).mean()) > 0:
        yield Fault(f"{100 * impossible:.3g}% of the draws have probability zero.", 1)
    if truth is None:
        return
    series = evidence.series
    typical = 1.0 if independent else evidence.typical_tau
    taus = np.full(len(series.variable), typical)
    if evidence.variable_mixing and not independent:
        taus = np.fmax(taus, evidence.variable_mixing.tau)
    yield from _missed_marginals(evidence, truth, evidence.count / taus)
    if not impossible:
        effective = min(evidence.log_weights.size, evidence.count / typical)
        if evidence.log_weight_mixing and not independent:
            effective = min(
                effective, evidence.log_weights.size / evidence.log_weight_mixing.tau[0]
            )
        yield from _missed_log_weight(evidence.log_weights, truth, effective)
    if tv is not None and truth.probabilities is not None:
        yield from _missed_table(tv, truth.probabilities, evidence.count / taus.max())


def _surprise(tests: int) -> float:
    """The log odds past which the most extreme of several two-sided tests is no accident."""
    return math.log(2 * tests / FALSE_ALARM)


def _is_point_mass(evidence: Evidence, truth: Truth | None) -> bool:
    """Whether exact draws would likely all be the same, too."""
    if truth is None:
        return False
    return bool(evidence.count * (1 - truth.marginals.max(axis=1)).sum() < 1)


def _frozen_beside_moving(evidence: Evidence) -> Iterator[Fault]:
    changes = evidence.series.changes
    busy = _BURST * _surprise(changes.size)
    totals = changes.sum(axis=0)
    if totals.min() == 0 and totals.max() > busy:
        yield Fault(f"Chain {totals.argmin()} is frozen while others move.", 1)
    elif (frozen := (changes.min(axis=1) == 0) & (np.median(changes, axis=1) > busy)).any():
        worst = frozen.argmax()
        yield Fault(
            f"Variable {evidence.series.variable[worst]} is frozen in chain "
            f"{changes[worst].argmin()} and moves freely in others.",
            1,
        )


def _never_updated(evidence: Evidence) -> Iterator[Fault]:
    """A rare variable is held in place by its neighbours; a frozen one need not be."""
    series, model = evidence.series, evidence.model
    still = np.bincount(series.variable, series.changes.sum(axis=1), model.n) == 0
    still &= model.cardinalities > 1
    if not still.any():
        return
    expected = evidence.chances_to_move * evidence.count / evidence.typical_tau
    if (frozen := still & (expected > _BURST * _surprise(model.n))).any():
        yield Fault(
            f"Variable {frozen.argmax()} is frozen: it never changes, though its neighbours "
            "leave it free to.",
            1,
        )


def _unmixed(
    evidence: Evidence, name: str | None, mixing: Mixing, least_ess: float
) -> Iterator[Fault]:
    def named(index: np.intp) -> str:
        return name or f"variable {evidence.series.variable[index]}"

    varying = int(np.isfinite(mixing.tau).sum())
    spread = _largest_spread(2 * evidence.chains - 1, varying)
    limit = RHAT_LIMIT if name else max(RHAT_LIMIT, math.sqrt(1 + spread / _HALF_CHAIN_ESS))
    apart = (mixing.rhat > limit) | (mixing.dispersion > _DISPERSION_SLACK * spread)
    slowest = np.nanargmax(mixing.tau)
    ess = evidence.count / mixing.tau[slowest]
    if apart.any():
        worst = np.where(apart, mixing.between_share, 0).argmax()
        yield Fault(
            f"The chains disagree on {named(worst)} (R-hat {mixing.rhat[worst]:.2f}): they sit "
            "in different modes or have not mixed.",
            1 / mixing.between_share[worst],
        )
    elif ess < least_ess:
        yield Fault(
            f"The ESS of {named(slowest)} is {ess:.0f}, and under {least_ess} cannot be trusted.",
            ess,
            Remedy.MORE_STEPS,
        )


def _largest_spread(freedom: int, tests: int) -> float:
    """What the largest of several chi-squares over `freedom` seldom passes (Wilson-Hilferty)."""
    variance = 2 / (9 * freedom)
    return (1 - variance - NormalDist().inv_cdf(1e-3 / tests) * math.sqrt(variance)) ** 3


def _missed_marginals(evidence: Evidence, truth: Truth, effective: np.ndarray) -> Iterator[Fault]:
    """Chernoff's bound, which unlike a z-score holds for rare states too."""
    seen, exact = evidence.series.frequency, true_frequencies(truth, evidence.series)
    tiny = 1e-15
    divergence = sum(
        p * np.log((p + tiny) / (q + tiny)) for p, q in [(seen, exact), (1 - seen, 1 - exact)]
    )
    missed = np.flatnonzero(effective * divergence > _surprise(len(seen)))
    if len(missed):
        errors = (seen - exact)[missed]
        worst = missed[np.abs(errors).argmax()]
        yield Fault(
            f"The draws miss the truth: variable {evidence.series.variable[worst]} is in state "
            f"{evidence.series.state[worst]} with frequency {seen[worst]:.3g}, "
            f"not {exact[worst]:.3g}.",
            ((exact * (1 - exact))[missed] / errors**2).min(),
        )


def _missed_log_weight(weights: np.ndarray, truth: Truth, effective: float) -> Iterator[Fault]:
    """Catches wrong correlations behind right marginals."""
    error = abs(weights.mean() - truth.mean_log_weight)
    # The 1 and the second term allow for rare states of low weight, whether drawn or not.
    variance = weights.var() + 1
    chance = math.sqrt(2 * _surprise(1) * variance / effective) + 4 * _surprise(1) / effective
    if error > chance + 1e-9 * abs(truth.mean_log_weight):
        yield Fault(
            f"The draws miss the truth: their mean log weight is {weights.mean():.5g}, "
            f"not {truth.mean_log_weight:.5g}.",
            variance / error**2,
        )


def _missed_table(tv: float, table: np.ndarray, effective: float) -> Iterator[Fault]:
    """Jensen's bound on the mean distance of exact draws, plus McDiarmid's on its spread."""
    margin = math.sqrt(_surprise(1) / (2 * effective))
    if tv <= margin:
        return
    floor = np.minimum(table, np.sqrt(table / (4 * effective))).sum()
    if tv > floor + margin:
        yield Fault(
            f"The draws miss the truth: their total variation is {tv:.3g}, where chance explains "
            f"at most {floor + margin:.3g}.",
            1 / (2 * (tv - floor)) ** 2,
        )
