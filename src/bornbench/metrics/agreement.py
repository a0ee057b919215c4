"""Whether runs on one model can all be right.

No test of one run's draws can see a mode that they never reached. Another run that did reach it
shows the fault: the two differ in mean log weight, or its states alone outweigh all of the Z that
the first run accounts for.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter
from statistics import NormalDist
from typing import Literal, NamedTuple

FALSE_ALARM = 1e-6  # for all the pairs of runs on one model together
_ROUNDING = 1e-9  # relative
# By Madras and Sokal, a variance that allows for autocorrelation is as uncertain as one from this
# many times fewer independent values than the ESS.
_DRAWS_PER_DEGREE = 10
_MIN_DEGREES = 4


class Claim(NamedTuple):
    """What one run says of its model.

    `mean` is its mean log weight, with standard error `se`, from `ess` effective draws. It has
    `passed` its own checks, and is `verified` if those included the exact answer. `log_z_lower`
    is certain, while `log_z_upper` holds only if the run is right. An `exact` run is verified, and
    its method has no bias: checks miss a slight one, which another run's mean may show.
    """

    mean: float | None = None
    se: float = 0.0
    ess: float | None = None
    passed: bool = True
    verified: bool = False
    log_z_lower: float = -math.inf
    log_z_upper: float = math.inf
    exact: bool = False


class Conflict(NamedTuple):
    """The claims at the places `run` and `other` cannot both be right.

    With the `proof` "bound", the other's lower bound on ln Z is above the run's upper bound. With
    "verified", their means differ and only the other is verified, or exact. Either shows the run
    wrong. With None, their means differ and nothing says which is wrong.
    """

    run: int
    other: int
    proof: Literal["bound", "verified"] | None


def conflicts(claims: Sequence[Claim], false_alarm: float = FALSE_ALARM) -> list[Conflict]:
    """At most one conflict for each of these claims, which are all about one model.

    Means are compared by Welch's test, with Bonferroni's correction, so that sound runs give any
    such conflict with a chance of about `false_alarm`. A run that failed, or that is shown wrong,
    casts no doubt on another by its mean. Its lower bound on ln Z still counts.
    """
    if len(claims) < 2:
        return []
    witness = max(range(len(claims)), key=lambda place: claims[place].log_z_lower)
    least = claims[witness].log_z_lower
    found = {
        place: Conflict(place, witness, "bound")
        for place, claim in enumerate(claims)
        if claim.passed and least - claim.log_z_upper > _ROUNDING * max(1, abs(least))
    }
    means = {k: c.mean for k, c in enumerate(claims) if c.passed and c.mean is not None}
    level = false_alarm / max(1, math.comb(len(means), 2))
    for is_trusted in attrgetter("exact"), attrgetter("verified"):
        trusted = {k: mean for k, mean in means.items() if is_trusted(claims[k]) and k not in found}
        others = [k for k in means if k not in trusted and k not in found]
        for run, other in _rivals(claims, others, trusted, level).items():
            found[run] = Conflict(run, other, "verified")
    left = {k: mean for k, mean in means.items() if k not in found}
    for run, other in _rivals(claims, list(left), left, level).items():
        found[run] = Conflict(run, other, None)
    return sorted(found.values())


def _rivals(
    claims: Sequence[Claim], runs: Sequence[int], means: dict[int, float], level: float
) -> dict[int, int]:
    """For each of `runs` that differs from one of `means`, such a one."""
    order, found = sorted(means, key=means.__getitem__), {}
    normal = -NormalDist().inv_cdf(level / 2)
    for run in runs:
        ours = claims[run]
        assert ours.mean is not None
        # Those within the run's own error need no test, and a search has thousands of runs.
        below = bisect_left(order, ours.mean - normal * ours.se, key=means.__getitem__)
        above = bisect_right(order, ours.mean + normal * ours.se, key=means.__getitem__)
        for other in [*order[above:][::-1], *order[:below]]:
            if _differ(ours, claims[other], level, normal):
                found[run] = other
                break
    return found


def _differ(first: Claim, second: Claim, level: float, normal: float) -> bool:
    assert first.mean is not None and second.mean is not None
    gap = abs(first.mean - second.mean) - _ROUNDING * max(1, abs(first.mean))
    variances = _variance(first, second), _variance(second, first)
    error = math.sqrt(sum(variances))
    if gap <= normal * error:
        return False
    if not (error and first.ess and second.ess):
        return True
    from scipy.special import stdtr

    degrees = (max(_MIN_DEGREES, ess / _DRAWS_PER_DEGREE) for ess in (first.ess, second.ess))
    welch = 1 / sum((v / sum(variances)) ** 2 / d for v, d in zip(variances, degrees, strict=True))
    return bool(2 * stdtr(welch, -gap / error) < level)


def _variance(claim: Claim, other: Claim) -> float:
    """Of a mean. A short run can miss rare states and so understate it, but if both runs are
    right their draws have one spread, which the longer run has seen."""
    borrowed = other.se**2 * other.ess / claim.ess if claim.ess and other.ess else 0.0
    return max(claim.se**2, borrowed)
