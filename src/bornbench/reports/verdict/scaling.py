"""How each sampler's time grows with the size, and where the two sides would cross."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from bornbench.reports.estimates import Estimate
from bornbench.reports.growth import Growth, Level, fit_growth, geometric_level, mean_level
from bornbench.reports.verdict.difference import TAIL, quantile
from bornbench.reports.verdict.problems import CLASSICAL, OTHER, QUANTUM, Contender
from bornbench.reports.verdict.samplers import SamplerContest
from bornbench.reports.verdict.timing import Timing
from bornbench.reports.verdict.words import listed, rounded

# Their cost is flat at small sizes, and then they stop applying: no line foretells that.
EXACT = ("inverse_cdf", "junction_tree")
_LISTING = ("amplitude", "hybrid", "vqc")  # as do these, which list every state
_NARROW = ("chain",)  # junction_tree solves these at any size
HORIZON = 10  # times the largest size
_LEAST_PASSED = 0.8


class Fit(NamedTuple):
    """A line through log2 of some seconds against n.

    Args:
        sizes: Those fitted. The smallest are dropped while the curve bends, as overheads make it.
        growth: The line.
        copies: Its intercept and slope and then their bootstrap copies, of shape (2, copies).
        bend: Positive if the curve still steepens, negative if it flattens, and else 0.
    """

    sizes: list[int]
    growth: Growth
    copies: np.ndarray
    bend: int


@dataclass(frozen=True)
class Trend:
    """One sampler's growth. Set-up has its own line, or a fixed cost would flatten the other."""

    contender: Contender
    sampling: Fit
    setup: Fit | None

    @property
    def has_interval(self) -> bool:
        return self.sampling.growth.exponent.low is not None

    def at(self, sizes: np.ndarray) -> np.ndarray:
        """Log2 of the total seconds, with a row for the fit and then one for each copy.

        A line that falls is carried on level: no sampler gains from a larger model for long.
        """
        lines = [
            a[:, None] + np.maximum(np.outer(k, sizes), np.outer(k, np.minimum(sizes, last)))
            for fit in filter(None, (self.sampling, self.setup))
            for (a, k), last in [(fit.copies, fit.sizes[-1])]
        ]
        return np.logaddexp2.reduce(lines)

    def summary(self) -> dict[str, Any]:
        exponent = self.sampling.growth.exponent
        return {
            "exponent": exponent.value,
            "low": exponent.low,
            "high": exponent.high,
            "sizes": self.sampling.sizes,
            "straight": not self.sampling.bend if self.has_interval else None,
            "setup_exponent": self.setup.growth.exponent.value if self.setup else None,
        }


class Crossover(NamedTuple):
    """The size from which the quantum side is faster, with its 95% interval."""

    size: float
    low: float
    high: float
    extrapolated: bool


class Scaling:
    """Of one model's contests, by n in rising order. The verdict is for the last."""

    def __init__(self, contests: Mapping[int, SamplerContest]) -> None:
        self.contests, self.largest = contests, max(contests)
        rng = np.random.default_rng(0)
        latest = {each.name: each for contest in contests.values() for each in contest.contenders}
        self.levels, sampling, setup = (
            _levels(contests, part, rng)
            for part in (lambda t: t.total, lambda t: t.total - t.setup, lambda t: t.setup)
        )
        self.trends = {
            name: Trend(latest[name], fit, _fit(setup.get(name, {})))
            for name, own in sampling.items()
            if (fit := _fit(own))
        }
        self.extended = {side: self._extended(side) for side in OTHER}
        self.crossover = self._measured() or self._extrapolated()

    def _extended(self, side: str) -> list[Trend]:
        """The lines that may be carried on. One that ends early belongs to a method that failed."""
        trends = (self.trends.get(each.name) for each in self.contests[self.largest].of_side(side))
        return [
            each
            for each in trends
            if each and each.has_interval and each.sampling.sizes[-1] == self.largest
            if each.contender.choice not in (*EXACT, *_LISTING) or _always_applies(each.contender)
        ]

    def _measured(self) -> Crossover | None:
        winners = {n: contest.winner for n, contest in self.contests.items()}
        lost = [n for n, winner in winners.items() if winner == CLASSICAL]
        if winners[self.largest] != QUANTUM or not lost:
            return None
        later = [n for n in winners if n > lost[-1]]
        ahead = next(n for n in later if self.contests[n].leader == QUANTUM or n == self.largest)
        return Crossover(ahead, lost[-1], next(n for n in later if winners[n] == QUANTUM), False)

    def _extrapolated(self) -> Crossover | None:
        """Infinite where the lines do not cross within the horizon."""
        last = self.contests[self.largest]
        if last.winner == QUANTUM or not all(self.extended.values()):
            return None
        # Overtaking the rest would mean nothing while the leading chain has no line.
        leaders = [each.name for each in last.challengers(CLASSICAL) if each.choice not in EXACT]
        if leaders and leaders[0] not in (each.contender.name for each in self.extended[CLASSICAL]):
            return None
        sizes = np.unique(np.geomspace(self.largest, HORIZON * self.largest, 200).round())
        least = {
            side: reduce(np.minimum, (each.at(sizes) for each in trends))
            for side, trends in self.extended.items()
        }
        # It must stay ahead: a lead that a flatter classical line takes back is no crossover.
        stays = np.logical_and.accumulate((least[QUANTUM] < least[CLASSICAL])[:, ::-1], axis=1)
        first = np.where(stays[:, ::-1], sizes, np.inf).min(axis=1)
        low, high = np.quantile(first[1:], [TAIL, 1 - TAIL], method="inverted_cdf")
        return Crossover(float(first[0]), float(low), float(high), True)

    @property
    def is_in_sight(self) -> bool:
        """Whether a crossover may be named: measured, or sure on lines that pass their check."""
        if not (found := self.crossover) or math.isinf(found.high):
            return False
        return not (found.extrapolated and any(each.sampling.bend for each in self.leading()))

    def sentences(self) -> list[str]:
        return [self._early_wins(), self._growth(), self._crossing(), *self._cautions()]

    def leading(self) -> list[Trend]:
        """For each side, the line that is lowest at the horizon."""
        far = np.array([HORIZON * self.largest])
        return [
            min(trends, key=lambda trend: trend.at(far)[0, 0])
            for trends in self.extended.values()
            if trends
        ]

    def _growth(self) -> str:
        clauses = [
            f"{_exponent(fit.growth.exponent)} for {each.contender.name} ({each.contender.side}, "
            f"n = {fit.sizes[0]} to {fit.sizes[-1]})"
            for each in self.leading()
            for fit in [each.sampling]
        ]
        start = "Sampling time grows as 2^(kn) with n variables. The best prospects have k ="
        return f"{start} {' and '.join(clauses)}." if clauses else ""

    def _crossing(self) -> str:
        found = self.crossover
        if found and not found.extrapolated:
            return (
                f"The crossover is measured: the quantum side overtakes between {found.low:g} and "
                f"{found.high:g} variables."
            )
        if self.contests[self.largest].winner == QUANTUM:
            return "The classical side wins at none of the sizes that were run."
        if not found:
            return (
                "No crossover can be estimated. That takes each side's leading sampler to pass at "
                "three sizes up to the largest, with several seeds. Exact methods, and those that "
                "list every state, are not extrapolated."
            )
        far = f"{HORIZON * self.largest:,} variables"
        if math.isinf(found.low):
            return (
                f"No crossover is in sight: extrapolated, the quantum side still trails at {far}."
            )
        if math.isinf(found.high):
            fits = f"cross near {found.size:g}" if math.isfinite(found.size) else "do not cross"
            return (
                f"No crossover is in sight with any certainty. Extrapolated to {far}, the best "
                f"fits {fits}; the data allow one from {found.low:g} on, or none. More seeds and "
                "larger sizes would tell."
            )
        if not self.is_in_sight:
            return "No crossover can be named: the lines cross, but they do not fit the times."
        rivals = "the classical samplers" + (" that are not exact" if self._exact() else "")
        if found.high <= self.largest:
            return f"The fitted lines already have the quantum side ahead of {rivals}."
        return (
            f"By extrapolation, which is no measurement, the quantum side would overtake {rivals} "
            f"near {found.size:g} variables (95% interval {found.low:g} to {found.high:g})."
        )

    def _exact(self) -> list[str]:
        """The exact methods that passed at the largest size, and have no line."""
        extended = [each.contender.name for each in self.extended[CLASSICAL]]
        classical = self.contests[self.largest].challengers(CLASSICAL)
        return [c.name for c in classical if c.choice in EXACT and c.name not in extended]

    def _early_wins(self) -> str:
        won = [str(n) for n, contest in self.contests.items() if contest.winner == QUANTUM]
        if not won or self.contests[self.largest].winner == QUANTUM:
            return ""
        return f"The quantum side wins at n = {listed(won)}, though not at the largest size."

    def _cautions(self) -> list[str]:
        if not (self.crossover and self.crossover.extrapolated):
            return []
        found = [
            f"The fit for {each.contender.name} fails its check: its time grows "
            f"{'faster' if each.sampling.bend > 0 else 'more slowly'} than the line, so do not "
            "rely on the extrapolation."
            for each in self.leading()
            if each.sampling.bend
        ]
        if exact := self._exact():
            found.append(
                f"Exact methods ({listed(exact)}) are not extrapolated, since they stop applying "
                "once a model is too wide. Until then they may stay ahead."
            )
        return found


def _always_applies(contender: Contender) -> bool:
    graphs = {run.params.get("graph") for run in contender.runs.values()}
    return contender.choice == "junction_tree" and graphs <= set(_NARROW)


def _levels(
    contests: Mapping[int, SamplerContest],
    part: Callable[[Timing], float],
    rng: np.random.Generator,
) -> dict[str, dict[int, Level]]:
    """By name and size. A few failures count as no faster than the slowest pass."""
    found: dict[str, dict[int, Level]] = {}
    for n, contest in contests.items():
        for each in filter(contest.must_be_beaten, contest.contenders):
            own = {seed: part(timing) for seed, timing in contest.timings[each].items()}
            passed = {seed: own[seed] for seed in own if contest.passed(each.runs[seed])}
            if len(passed) < _LEAST_PASSED * len(each.runs) or min(passed.values()) <= 0:
                continue
            slowest = max(passed.values())
            seconds = [passed.get(seed) or max(slowest, own.get(seed, 0)) for seed in each.runs]
            level = geometric_level(seconds, rng)
            # The clock's and the ESS's own errors are a floor under the spread.
            noise = fmean(loss[1] for loss in contest.losses(each).values()) / len(seconds) ** 0.5
            if level.copies.std() < noise / math.log(2):
                level = mean_level(2**level.log2, noise * 2**level.log2, len(seconds), rng)
            found.setdefault(each.name, {})[n] = level
    return found


def _fit(levels: Mapping[int, Level]) -> Fit | None:
    sizes = list(levels)
    while len(sizes) > 3 and _bend({n: levels[n] for n in sizes}):
        sizes = sizes[1:]
    kept = {n: levels[n] for n in sizes}
    if not (growth := fit_growth(kept)):
        return None
    logs = np.array([each.log2 for each in kept.values()])
    deviations = np.array([each.copies for each in kept.values()]) - logs[:, None]
    # Widened from the bootstrap's normal tails to Student's, as the exponent's interval is.
    spread = 1.96 * np.polynomial.polynomial.polyfit(sizes, deviations, 1)[1].std()
    scale = growth.exponent.margin / spread if spread else 1
    curves = np.column_stack([logs, logs[:, None] + scale * deviations])
    return Fit(sizes, growth, np.polynomial.polynomial.polyfit(sizes, curves, 1), _bend(kept))


def _bend(levels: Mapping[int, Level]) -> int:
    """The sign of a parabola's curvature, if that is sure."""
    logs, copies, counts = zip(*levels.values(), strict=True)
    if min(counts) < 2:
        return 0
    sizes = np.array(list(levels)) - np.mean(list(levels))
    curvatures = np.polynomial.polynomial.polyfit(sizes, np.column_stack([logs, copies]), 2)[2]
    margin = quantile(TAIL, sum(counts) - len(counts)) * curvatures[1:].std()
    return int(np.sign(curvatures[0])) if abs(curvatures[0]) > margin + 1e-12 else 0


def _exponent(found: Estimate) -> str:
    return f"{found.value:.2f} ± {rounded(found.margin, 1 if found.margin < 0.1 else 2)}"
