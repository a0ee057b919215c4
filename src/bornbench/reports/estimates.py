"""Means and paired comparisons, with their 95% intervals."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import correlation, fmean, linear_regression, stdev
from typing import NamedTuple

from bornbench.metrics.student import student_quantile
from bornbench.reports.axes import instance_keys
from bornbench.reports.glossary import Range, metric_entry
from bornbench.reports.runs import Run, ranked, values_of

VERDICT_FLAGS = ("converged", "verified", "copied", "untrained")
# An additive constant makes these large, so it is their decimals that count.
_LOGARITHMS, _LOG_RESOLUTION = ("log_z", "log10_z", "mean_log_weight", "log_likelihood"), 0.01

_MOST_LOG_MARGIN = 7  # past this, an interval on the log scale would span over a million times


@dataclass(frozen=True)
class Estimate:
    """From `count` values, where `wanted` would have been there had every run given one."""

    value: float
    low: float | None = None
    high: float | None = None
    count: int = 1
    wanted: int = 1
    unconverged: int = 0  # the values from runs that failed, copied or did not converge
    is_ratio: bool = False  # its interval is symmetric only in the logarithm, or in the logit
    resolution: float = 0.0  # a single run's own error, which sets how many digits are printed

    @property
    def margin(self) -> float:
        return 0.0 if self.high is None else self.high - self.value

    @property
    def is_doubtful(self) -> bool:
        return bool(self.unconverged) or self.count < self.wanted

    def excludes(self, value: float) -> bool:
        return self.low is not None and self.high is not None and not self.low <= value <= self.high


class Line(NamedTuple):
    """A least-squares line."""

    slope: float
    intercept: float
    r_squared: float
    slope_margin: float  # of its 95% interval
    points: int

    @property
    def estimated_slope(self) -> Estimate:
        ends = self.slope - self.slope_margin, self.slope + self.slope_margin
        return Estimate(self.slope, *ends, self.points, self.points)


def half_width(values: Sequence[float]) -> float:
    """Of the 95% Student interval of the mean."""
    count, centre = len(values), fmean(values)
    if min(values) == max(values):
        return 0.0
    deviation = math.hypot(*(value - centre for value in values)) / math.sqrt(count - 1)
    return student_quantile(count - 1) * deviation / math.sqrt(count)


def estimate(values: Sequence[float]) -> Estimate:
    """The mean of the values, with an interval if there are several."""
    centre, count = fmean(values), len(values)
    if count < 2:
        return Estimate(centre)
    margin = half_width(values)
    return Estimate(centre, centre - margin, centre + margin, count, count)


def estimate_of_mean(centre: float, error: float, count: int) -> Estimate:
    """A mean of `count` values, from its standard error."""
    if count < 2:
        return Estimate(centre)
    margin = student_quantile(count - 1) * error
    return Estimate(centre, centre - margin, centre + margin, count, count)


def estimate_with_repeats(values: Sequence[float]) -> Estimate:
    """For measurements that are equal only if one repeats another, which adds no evidence."""
    found, copies = estimate(values), Counter(values)
    if not 1 < len(copies) < len(values):
        return found
    weight = len(copies) / len(values)
    margin = half_width([weight * count * (each - found.value) for each, count in copies.items()])
    return replace(found, low=found.value - margin, high=found.value + margin)


def within(found: Estimate, limits: Range) -> Estimate:
    """The estimate, with an interval that stays inside the range of its quantity.

    One that strays is made afresh on the scale of the logarithm, or of the logit if the range has
    two ends, by the delta method. Where that method fails, close to an end, it is cut instead.
    """
    (least, most), value = limits, found.value
    if found.low is None or found.high is None or least <= found.low <= found.high <= most:
        return found
    above, below = value - least, most - value
    if min(above, below) * _MOST_LOG_MARGIN <= found.margin:
        ends = max(found.low, least), min(found.high, most)
        on_the_end = replace(found, low=ends[0], high=ends[1], is_ratio=True)
        return on_the_end if least <= value <= most else found
    factor = math.exp(found.margin * (1 / above + 1 / below))
    if math.isinf(most):
        low, high = above / factor, above * factor
    else:
        low, high = ((most - least) / (1 + below / above * each) for each in (factor, 1 / factor))
    return replace(found, low=least + low, high=least + high, is_ratio=True)


def reuses_draws(pairs: Sequence[tuple[Run, Run]]) -> bool:
    """A file of draws is one sample under every seed, so its own noise is in no spread."""
    files = [path for pair in pairs for run in pair if (path := _file_of(run))]
    return len(set(files)) < len(files)


def _file_of(run: Run) -> str | None:
    if run.params.get("sampler") == "file":
        return run.params.get("sampler.path", "file")
    return run.params.get("model.path")


def mean(runs: Sequence[Run], metric: str) -> Estimate | None:
    """The mean of a metric, with its 95% interval.

    The interval is Student's, unless that would leave the range of a share or a positive quantity.

    Args:
        runs: Those without a finite value are left out, and counted as such.
        metric: A key of `Run.scores`.

    Returns:
        A cell for a table, or None if no run has the metric.
    """
    if not (values := values_of(runs, metric)):
        return None
    doubtful = values_of([run for run in runs if run.unconverged or not run.is_ranked], metric)
    unconverged = 0 if metric.endswith(VERDICT_FLAGS) else len(doubtful)
    found = replace(estimate(values), wanted=len(runs), unconverged=unconverged)
    errors = values_of(runs, f"{metric}_se")
    if resolution := min(errors, default=_LOG_RESOLUTION if metric.startswith(_LOGARITHMS) else 0):
        found = replace(found, resolution=resolution)
    least, most = limits = metric_entry(metric).range
    # A user's own metric may have one of our names, and another range.
    return within(found, limits) if least <= min(values) and max(values) <= most + 1e-9 else found


def matched(ours: Sequence[Run], theirs: Sequence[Run]) -> list[tuple[Run, Run]]:
    """The runs of two methods on the same instance. One that takes no seed meets every seed."""
    keys = sorted(instance_keys(ours) & instance_keys(theirs))
    index: dict[tuple[str, ...], list[Run]] = {}
    for run in theirs:
        index.setdefault(run.settings(keys), []).append(run)
    return [(run, other) for run in ours for other in index.get(run.settings(keys), ())]


def paired(pairs: Sequence[tuple[Run, Run]], metric: str, ratio: bool = False) -> Estimate | None:
    """The mean of the first less the second, or the geometric mean of the first over the second.

    A pair with a failed run or a copy is left out.
    """
    gaps, unconverged = [], 0
    for pair in pairs:
        if len(both := values_of(ranked(pair), metric)) == 2 and not (ratio and min(both) <= 0):
            first, second = map(math.log, both) if ratio else both
            gaps.append(first - second)
            unconverged += pair[0].unconverged or pair[1].unconverged
    if not gaps:
        return None
    found = replace(estimate(gaps), wanted=len(pairs), unconverged=unconverged)
    if reuses_draws(pairs):
        found = replace(found, low=None, high=None)
    return exponentiated(found) if ratio else found


def exponentiated(logs: Estimate) -> Estimate:
    """The geometric mean, from the mean of the logarithms."""
    ends = [end if end is None else math.exp(min(end, 700)) for end in (logs.low, logs.high)]
    return replace(logs, value=math.exp(logs.value), low=ends[0], high=ends[1], is_ratio=True)


def fit_line(x: Sequence[float], y: Sequence[float]) -> Line | None:
    """By least squares. None unless three points or more spread along both axes."""
    if len(x) < 3 or len(set(x)) < 2 or len(set(y)) < 2:
        return None
    (slope, intercept), freedom = linear_regression(x, y), len(x) - 2
    residuals = [b - slope * a - intercept for a, b in zip(x, y, strict=True)]
    margin = student_quantile(freedom) * stdev(residuals) / stdev(x) / math.sqrt(freedom)
    return Line(slope, intercept, correlation(x, y) ** 2, margin, len(x))
