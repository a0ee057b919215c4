"""The rules by which draws are refused as a sample of their model."""

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from bornbench.metrics.autocorrelation import MIN_DRAWS
from bornbench.metrics.evidence import Evidence, Followed
from bornbench.metrics.faults import FAR_APART, Fault, Remedy, surprise
from bornbench.metrics.indicators import disagreements
from bornbench.metrics.truth import Truth, true_frequencies
from bornbench.mrf.zero_field import ZeroFieldSolution

RHAT_LIMIT = 1.1
MIN_ESS = 50
MIN_SERIES_ESS = 20
# A variable with this ESS in each half chain passes the R-hat rule, however many there are.
_HALF_CHAIN_ESS = 12
# Geyer's sum misses faint slow parts of a series, so its dispersion is given this much slack.
_DISPERSION_SLACK = 4
# Changes come in bursts, so a still series needs several times the Poisson evidence.
_BURST = 4
_MAX_HASHED, _COMMONEST = 2**27, 64
_TABLE_PIECE = 2**15  # entries at a time: a table may take half a gigabyte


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
    for followed in evidence.followed:
        least_ess = MIN_ESS if followed.mixing is evidence.hamming_mixing else MIN_SERIES_ESS
        yield from _unmixed(evidence, followed, least_ess)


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
    variables = evidence.series.variable
    typical = 1.0 if independent else evidence.typical_tau
    taus = np.ones(len(variables)) if independent else evidence.variable_taus[variables]
    yield from _missed_marginals(evidence, truth, evidence.count / taus)
    if not impossible:
        effective = min(evidence.log_weights.size, evidence.count / typical)
        if evidence.log_weight_mixing and not independent:
            effective = min(
                effective, evidence.log_weights.size / evidence.log_weight_mixing.tau[0]
            )
        yield from _missed_log_weight(evidence.log_weights, truth, effective)
    slowest = 1.0 if independent else max(typical, evidence.worst_tau)
    if truth.draws is not None:
        yield from _missed_pairs(evidence, truth.draws, evidence.count / slowest)
    if truth.zero_field:
        yield from _missed_correlations(evidence, truth.zero_field, slowest, independent)
    if tv is not None and truth.probabilities is not None:
        yield from _missed_table(tv, truth.probabilities, evidence.count / slowest)


def overdrawn(evidence: Evidence, log_z_lower: float, independent: bool) -> Iterator[Fault]:
    """A state comes back more often than its weight allows, given a lower bound on ln Z.

    A chain's visits count once a block, and only in blocks that are far apart.
    """
    model, states = evidence.model, evidence.states
    length = 1 if independent else min(evidence.draws, math.ceil(FAR_APART * evidence.worst_tau))
    whole = states[:, : evidence.draws // length * length].reshape(len(states), -1, length, model.n)
    blocks = whole[:, :: 1 if independent else 2].reshape(-1, length, model.n)
    blocks = blocks[:: -(-blocks.size // _MAX_HASHED)]
    hashes = evidence.rng.integers(2**64, size=model.n, dtype=np.uint64)
    keys = np.einsum("bkv,v->bk", blocks, hashes)
    order = np.argsort(keys, axis=1)
    keys = np.take_along_axis(keys, order, axis=1)
    block, place = np.nonzero(np.c_[np.ones(len(keys), bool), np.diff(keys) != 0])
    _, first, visits = np.unique(keys[block, place], return_index=True, return_counts=True)
    commonest = np.argsort(visits)[-_COMMONEST:]
    block, place, visits = block[first[commonest]], place[first[commonest]], visits[commonest]
    log_chances = model.log_weight(blocks[block, order[block, place]]) - log_z_lower
    # The chance of so many visits, times the most states of that weight that there can be.
    log_odds = visits * (np.log(visits / (len(blocks) * length)) - log_chances - 1) + log_chances
    if log_odds[worst := log_odds.argmax()] > surprise(1) and visits[worst] > 1:
        yield Fault(
            f"One state is drawn at least {visits[worst]:,} times, though its probability is under "
            f"{math.exp(log_chances[worst]):.2g}.",
            len(blocks) / visits[worst],
        )


def _is_point_mass(evidence: Evidence, truth: Truth | None) -> bool:
    """Whether a sound chain might never leave its state, too."""
    if truth is None:
        return False
    return bool(evidence.count * (1 - truth.marginals.max(axis=1)).sum() < _BURST * surprise(1))


def _frozen_beside_moving(evidence: Evidence) -> Iterator[Fault]:
    changes = evidence.series.changes
    busy = _BURST * surprise(changes.size)
    totals = changes.sum(axis=0)
    if totals.min() == 0 and totals.max() > busy:
        yield Fault(f"Chain {totals.argmin()} is frozen while others move.", 1)
    elif (frozen := (changes.min(axis=1) == 0) & (np.median(changes, axis=1) > busy)).any():
        worst = frozen.argmax()
        yield Fault(
            f"Variable {evidence.model.name(evidence.series.variable[worst])} is frozen in chain "
            f"{changes[worst].argmin()} and moves freely in others.",
            1,
        )


def _unmixed(evidence: Evidence, followed: Followed, least_ess: float) -> Iterator[Fault]:
    named, mixing = followed.name, followed.mixing
    varying = int(np.isfinite(mixing.tau).sum())
    spread = _largest_spread(2 * followed.chains - 1, varying)
    limit = RHAT_LIMIT
    if len(mixing.tau) > 1:
        limit = max(limit, math.sqrt(1 + spread / _HALF_CHAIN_ESS))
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
    missed = np.flatnonzero(effective * coin_divergence(seen, exact) > surprise(len(seen)))
    if len(missed):
        errors = (seen - exact)[missed]
        worst = missed[np.abs(errors).argmax()]
        variable, state = evidence.series.variable[worst], evidence.series.state[worst]
        yield Fault(
            f"The draws miss the truth: variable {evidence.model.name(variable)} is in state "
            f"{evidence.model.state_name(variable, state)} with frequency {seen[worst]:.3g}, "
            f"not {exact[worst]:.3g}.",
            ((exact * (1 - exact))[missed] / errors**2).min(),
        )


def _missed_pairs(evidence: Evidence, exact_draws: np.ndarray, effective: float) -> Iterator[Fault]:
    """A two-sample likelihood ratio. It finds wrong weights between modes of equal marginals."""
    pairs = evidence.pair_series.pairs
    if not len(pairs):
        return
    seen = evidence.pair_series.frequency
    exact = disagreements(exact_draws[None], pairs).frequency
    pooled = np.average([seen, exact], axis=0, weights=[effective, len(exact_draws)])
    ratio = effective * coin_divergence(seen, pooled) + len(exact_draws) * coin_divergence(
        exact, pooled
    )
    if ratio[worst := ratio.argmax()] > surprise(len(pairs)):
        one, other = map(evidence.model.name, pairs[worst])
        yield Fault(
            f"The draws miss the truth: variables {one} and {other} differ "
            f"with frequency {seen[worst]:.3g}, not {exact[worst]:.3g}.",
            pooled[worst] * (1 - pooled[worst]) / (seen - exact)[worst] ** 2,
        )


def _missed_correlations(
    evidence: Evidence, truth: ZeroFieldSolution, least_tau: float, independent: bool
) -> Iterator[Fault]:
    """Chernoff's bound on every edge. With no field the marginals are all 1/2, and show little."""
    series = evidence.coupled_series
    tau = np.fmax(least_tau, series.mixing.tau) if series.mixing and not independent else least_tau
    seen, exact = series.frequency, (1 - truth.correlations) / 2
    # Rounding must not make a rare event look impossible.
    exact = np.clip(seen, exact - truth.error, exact + truth.error)
    ratio = evidence.count / tau * coin_divergence(seen, exact)
    if ratio[worst := ratio.argmax()] > surprise(len(seen)):
        one, other = map(evidence.model.name, series.pairs[worst])
        yield Fault(
            f"The draws miss the truth: spins {one} and {other} have correlation "
            f"{1 - 2 * seen[worst]:.3g}, not {truth.correlations[worst]:.3g}.",
            exact[worst] * (1 - exact[worst]) / (seen - exact)[worst] ** 2,
        )


def coin_divergence(seen: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """KL between coins of these chances."""
    tiny = 1e-15
    heads, tails = (
        p * np.log((p + tiny) / (q + tiny)) for p, q in [(seen, exact), (1 - seen, 1 - exact)]
    )
    return heads + tails


def _missed_log_weight(weights: np.ndarray, truth: Truth, effective: float) -> Iterator[Fault]:
    """Catches wrong correlations behind right marginals."""
    error = abs(weights.mean() - truth.mean_log_weight)
    if error > chance_error(weights, effective) + 1e-9 * abs(truth.mean_log_weight):
        yield Fault(
            f"The draws miss the truth: their mean log weight is {weights.mean():.5g}, "
            f"not {truth.mean_log_weight:.5g}.",
            (weights.var() + 1) / error**2,
        )


def chance_error(log_weights: np.ndarray, effective: float) -> float:
    """The most that chance can move the mean of these log weights, or of their differences."""
    if (count := log_weights.size) < 2:
        return math.inf
    # Student's tail, since a few values can understate their spread.
    squared_errors = count * math.expm1(2 * surprise(1) / (count - 1))
    # The 1 and the second term allow for rare states of low weight, whether drawn or not.
    variance = log_weights.var() + 1
    return math.sqrt(squared_errors * variance / effective) + 4 * surprise(1) / effective


def _missed_table(tv: float, table: np.ndarray, effective: float) -> Iterator[Fault]:
    """Jensen's bound on the mean distance of exact draws, plus McDiarmid's on its spread."""
    margin = math.sqrt(surprise(1) / (2 * effective))
    if tv <= margin:
        return
    pieces = np.array_split(table, -(-len(table) // _TABLE_PIECE))
    floor = sum(np.minimum(each, np.sqrt(each / (4 * effective))).sum() for each in pieces)
    if tv > floor + margin:
        yield Fault(
            f"The draws miss the truth: their total variation is {tv:.3g}, where chance explains "
            f"at most {floor + margin:.3g}.",
            1 / (2 * (tv - floor)) ** 2,
        )
