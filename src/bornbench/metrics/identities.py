"""Tests of draws that need no Z, and so apply at any width.

Under the model, "variable v is in state s" less its chance given the rest has mean 0, alone and
times any function of the rest (Callen's identities, a discrete Stein test).
"""

import math
from collections.abc import Iterator

import numpy as np

from bornbench.kernels.identities import sum_identities
from bornbench.metrics.conditionals import Conditionals, rigid_clusters
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.faults import FAR_APART, Fault, surprise
from bornbench.mrf.model import offsets_of

_MAX_TESTS, _PRODUCT_BUDGET = 2**22, 2**31
_LEAST_BATCHES, _MAX_BATCHES, _TAUS_A_BATCH = 8, 128, 4
# A chance under this is lost to float32.
_ROUNDING = 1e-7


def identity_faults(evidence: Evidence, independent: bool) -> Iterator[Fault]:
    """The identities that the draws break by more than chance allows."""
    if (singles := evidence.conditionals) is None:
        return
    # In probes, which may be spaced.
    tau = None if independent else max(1.0, evidence.worst_tau * singles.count / evidence.count)
    yield from _faults(evidence, singles, tau)
    picking, probes = _split(evidence, singles.columns.T, tau)
    if len(probes) and (leaders := rigid_clusters(evidence.model, picking)) is not None:
        for fault in _faults(evidence, Conditionals(evidence.model, probes, leaders), tau):
            reason = f"{fault.reason} Variables that move together were taken as one."
            yield fault._replace(reason=reason)


def _split(
    evidence: Evidence, probes: np.ndarray, tau: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Draws on which to pick a test, and the probes that are independent of them.

    Clusters fit the draws that they were picked on, which then look too hot between clusters.
    """
    by_chain = tau is not None and evidence.chains > 1
    picked = -(-evidence.chains // 4) * evidence.draws if by_chain else -(-evidence.count // 4)
    gap = 0 if by_chain or tau is None else min(FAR_APART * tau, len(probes) / 4)
    first = math.ceil(picked * len(probes) / evidence.count + gap)
    return evidence.states.reshape(-1, evidence.model.n)[:picked], probes[first:]


def _faults(evidence: Evidence, conditionals: Conditionals, tau: float | None) -> Iterator[Fault]:
    score_tau = evidence.score_tau(conditionals) if tau else 1.0
    yield from _wrong_temperature(conditionals, score_tau)
    yield from _wrong_conditionals(evidence, conditionals, tau)
    yield from _repeated(conditionals, tau, evidence.rng)


def _bennett(excess: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Minus the log of Bennett's bound on a sum of terms within 1. It holds for rare events."""
    return (variance + excess) * np.log1p(excess / variance) - excess


def _wrong_temperature(conditionals: Conditionals, tau: float) -> Iterator[Fault]:
    """The score test of beta = 1 in the pseudo-likelihood."""
    law = conditionals.untempered
    # Rare moves that were never drawn are missing from the spread, but not from the information.
    variance = max(law.scores.var(), 2 * law.information.mean())
    effective, error = conditionals.count / tau, law.scores.mean()
    spread = math.sqrt(2 * surprise(1) * variance / effective)
    if abs(error) > spread + 2 * surprise(1) / effective:
        yield Fault(
            f"The draws are too {'cold' if error > 0 else 'hot'}: variables take the states that "
            f"their neighbours favour too {'often' if error > 0 else 'seldom'}.",
            variance / error**2,
        )


def _wrong_conditionals(
    evidence: Evidence, conditionals: Conditionals, tau: float | None
) -> Iterator[Fault]:
    """Each state's residual, alone and times the centred states of neighbours and distant ones."""
    count, sizes = conditionals.count, evidence.model.cardinalities
    # Of a binary variable's two residuals, one is minus the other.
    rows = np.flatnonzero((conditionals.state > 0) | (sizes[conditionals.variable] != 2))
    variable, state = conditionals.variable[rows], conditionals.state[rows]
    chances = conditionals.untempered.probabilities[rows]
    multipliers = np.ones((len(rows) + 1, count), np.float32)
    indicators = multipliers[:-1]
    np.equal(conditionals.columns[variable], state[:, None].astype(np.uint32), out=indicators)
    residuals = indicators - chances
    indicators -= indicators.mean(axis=1, keepdims=True)

    pairs = conditionals.leaders[np.concatenate([evidence.model.edges, evidence.distant_pairs])]
    most = min(_MAX_TESTS, _PRODUCT_BUDGET // count)
    tests = _tests(pairs[pairs[:, 0] != pairs[:, 1]], variable, most, evidence.rng)
    batches = min(max(count / (_TAUS_A_BATCH * (tau or 1)), _LEAST_BATCHES), _MAX_BATCHES)
    bounds = np.linspace(0, count, int(batches) + 1).astype(np.int64)
    sums = np.zeros((4, len(tests)))
    sum_identities(residuals, chances * (1 - chances), multipliers, tests, bounds, sums)
    excess, variance = sums[:2] = np.abs(sums[0]), sums[1] + _ROUNDING * count
    log_odds = _chain_log_odds(sums, int(batches), tau) if tau else _bennett(excess, variance)
    if log_odds[worst := log_odds.argmax()] <= surprise(len(tests)):
        return

    row, other = tests[worst]
    limit = count * variance[worst] / excess[worst] ** 2
    model = evidence.model
    subject = f"Variable {model.name(variable[row])}"
    if not np.ptp(conditionals.columns[variable[row]]):
        yield Fault(f"{subject} is frozen, though its neighbours leave it free to change.", 1)
    elif other == len(rows):
        seen = (conditionals.columns[variable[row]] == state[row]).mean()
        yield Fault(
            f"{subject} is in state {model.state_name(variable[row], state[row])} with frequency "
            f"{seen:.3g}, where the other variables imply {chances[row].mean():.3g}.",
            limit,
        )
    else:
        yield Fault(
            f"{subject} does not depend on variable {model.name(variable[other])} as the model "
            "says.",
            limit,
        )


def _tests(
    pairs: np.ndarray, variable: np.ndarray, most: int, rng: np.random.Generator
) -> np.ndarray:
    """Pairs of rows, where row r is of `variable[r]`, and one more row stands for the constant."""
    rows = np.arange(len(variable))
    named, first, widths = np.unique(variable, return_index=True, return_counts=True)
    one, other = np.searchsorted(named, np.concatenate([pairs, pairs[:, ::-1]]).T)
    ends = offsets_of(widths[one] * widths[other])
    chosen = np.arange(ends[-1]) if ends[-1] <= most else rng.integers(ends[-1], size=most)
    pair = np.searchsorted(ends, chosen, side="right") - 1
    row, column = np.divmod(chosen - ends[pair], widths[other[pair]])
    residuals = np.concatenate([rows, first[one[pair]] + row])
    multipliers = np.concatenate([np.full(len(rows), len(rows)), first[other[pair]] + column])
    return np.column_stack([residuals, multipliers])


def _chain_log_odds(sums: np.ndarray, batches: int, tau: float) -> np.ndarray:
    """The lesser of Student's odds on the batch sums and Bennett's at the residuals' typical time.

    Where rare events are missing, they might come in long bursts: then the time is `tau`.
    """
    excess, variance, squares, batch_squares = sums
    scatter = np.maximum(batch_squares - excess**2 / batches, _ROUNDING)
    student = (batches - 1) / 2 * np.log1p(excess**2 / (batches * scatter))
    typical = max(1.0, scatter.sum() / variance.sum())
    times = np.where(2 * squares < variance, max(tau, typical), typical)
    return np.minimum(student, _bennett(excess, variance) / times)


def _repeated(
    conditionals: Conditionals, tau: float | None, rng: np.random.Generator
) -> Iterator[Fault]:
    """Two draws that agree on all but one variable agree on it too only as often as its law says.

    Copies break that, in whatever order they come.
    """
    model, stride = conditionals.model, round(tau or 1)
    chances = conditionals.untempered.probabilities[:, ::stride]
    purity = np.bincount(conditionals.variable, np.einsum("rk,rk->r", chances, chances))
    variable = conditionals.variable[purity[conditionals.variable].argmin()]
    leads = (conditionals.leaders == np.arange(model.n))[:, None]
    columns = np.where(leads, conditionals.columns[:, ::stride], conditionals.shifts[:, ::stride])
    hashes = rng.integers(2**64, size=model.n, dtype=np.uint64)
    hashes[variable] = 0
    first, second = _matched(np.einsum("v,vk->k", hashes, columns))
    if tau:
        first, second = (each[second - first >= FAR_APART] for each in (first, second))
    expected = np.square(chances[conditionals.variable == variable][:, first]).sum(axis=0)
    excess = (columns[variable, first] == columns[variable, second]).sum() - expected.sum()
    variance = (expected * (1 - expected)).sum() + _ROUNDING * (1 + len(first))
    if excess > 0 and _bennett(excess, variance) > surprise(1) * (2 if tau else 1):
        yield Fault(
            "The draws repeat more often than chance allows, as when some are copies.", len(first)
        )


def _matched(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Disjoint pairs of places with equal keys: each key's earlier half with its later half."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 0])
    sizes = np.diff(starts, append=len(keys))
    halves = np.repeat(sizes // 2, sizes)
    early = np.flatnonzero(np.arange(len(keys)) - np.repeat(starts, sizes) < halves)
    return order[early], order[early + halves[early]]
