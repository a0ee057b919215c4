"""The difference between two methods over seeds, and its one-sided bounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from bornbench.metrics.student import student_quantile
from bornbench.reports.estimates import Estimate

TAIL = 0.025
_KNOWN_FREEDOM = 31  # of an error that a run brings with it, as from 32 blocks of test shots
_MOST_SEEDS = 1000


def quantile(tail: float, freedom: int = _KNOWN_FREEDOM) -> float:
    """Student's, with this chance above it."""
    return student_quantile(freedom, tail)


@dataclass(frozen=True)
class Difference:
    """One method's loss less another's, so negative if the first is better.

    Args:
        values: One for each seed.
        noise: The known standard error of one value, which is a floor under their spread.
        shared: A standard error that is common to all seeds, so that more do not reduce it.
        repeats: The seeds repeat one measurement, so `noise` also tells of their spread.
        widest: A ceiling on their true standard deviation, unless they show over half of it.
            Student's bound from two or three values would otherwise hide a gap of any size.
    """

    values: Sequence[float]
    noise: float = 0.0
    shared: float = 0.0
    repeats: bool = False
    widest: float = math.inf

    @cached_property
    def value(self) -> float:
        return fmean(self.values)

    def margin(self, tail: float, seeds: int = 0) -> float:
        """Of a one-sided bound, now or with this many seeds."""
        if math.isinf(self.value):
            return 0.0
        seeds = seeds or len(self.values)
        spread = quantile(tail) * self.noise
        if len(self.values) > 1:
            freedom = seeds - 1 + (4 if self.repeats else 0)
            seen = float(np.std(self.values, ddof=1))
            ceiling = quantile(tail) * max(self.widest, 2 * seen)
            spread = max(spread, min(quantile(tail, freedom) * seen, ceiling))
        return math.hypot(spread / math.sqrt(seeds), quantile(tail) * self.shared)

    def estimate(self, tail: float = TAIL) -> Estimate:
        margin, count = self.margin(tail), len(self.values)
        return Estimate(self.value, self.value - margin, self.value + margin, count, count)

    def seeds_to_settle(self, tail: float) -> int | None:
        """How many in all would exclude zero, were the mean and spread to stay."""
        counts = range(len(self.values) + 1, _MOST_SEEDS + 1)
        return next((each for each in counts if self.margin(tail, each) < abs(self.value)), None)
