"""How a figure grows with the size of the problem: a line through its logarithm against n."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bornbench.metrics.student import student_quantile
from bornbench.reports.estimates import Estimate

_RESAMPLES = 2000


class Level(NamedTuple):
    """A figure at one size, in log2: its value over the instances, and its bootstrap copies."""

    log2: float
    copies: np.ndarray
    instances: int


class Growth(NamedTuple):
    """The figure is about 2^(intercept + exponent n). The exponent has a 95% interval."""

    exponent: Estimate
    intercept: float

    def at(self, n: float) -> float:
        return 2 ** (self.intercept + self.exponent.value * n)


def geometric_level(values: Sequence[float], rng: np.random.Generator) -> Level:
    """The geometric mean of a positive value for each instance, by resampling the instances."""
    logs, count = np.log2(values), len(values)
    # A bootstrap's variance falls short by (count - 1) / count.
    deviations = (logs - logs.mean()) * math.sqrt(count / max(1, count - 1))
    copies = logs.mean() + rng.choice(deviations, (_RESAMPLES, count)).mean(axis=1)
    return Level(float(logs.mean()), copies, count)


def mean_level(mean: float, error: float, count: int, rng: np.random.Generator) -> Level:
    """A positive mean of which only the standard error was kept: the bootstrap's normal limit."""
    log2 = math.log2(mean)
    return Level(log2, rng.normal(log2, error / mean / math.log(2), _RESAMPLES), count)


def fit_growth(levels: Mapping[int, Level]) -> Growth | None:
    """Fit log2 of a figure against n, by least squares.

    Args:
        levels: By n. The sizes' instances are taken as independent.

    Returns:
        The line, or None with fewer than three sizes. Its interval covers the choice of instances
        and not a bend in the curve, and there is none if some size has only one instance.
    """
    if len(levels) < 3:
        return None
    sizes, (logs, copies, counts) = np.array(list(levels)), zip(*levels.values(), strict=True)
    weights = (sizes - sizes.mean()) / (sizes.var() * len(sizes))
    slope, total = float(weights @ logs), sum(counts)
    intercept = float(np.mean(logs) - slope * sizes.mean())
    if min(counts) < 2:
        return Growth(Estimate(slope, count=total, wanted=total), intercept)
    shares = weights**2 * np.var(copies, axis=1)
    spread = (shares**2 / (np.array(counts) - 1)).sum()
    freedom = shares.sum() ** 2 / spread if spread else 1  # Welch and Satterthwaite's
    margin = float(student_quantile(freedom) * np.sqrt(shares.sum()))
    return Growth(Estimate(slope, slope - margin, slope + margin, total, total), intercept)
