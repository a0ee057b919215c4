"""Figures as a sentence gives them."""

import math
from collections.abc import Callable, Iterable

from bornbench.reports.formats.cells import number

_MOST_NAMES = 4


def rounded(value: float, digits: int = 2) -> str:
    """To so many significant digits."""
    return number(float(f"{value:.{digits}g}"), 3)


def times(logarithm: float) -> str:
    """A ratio. Near 1 it keeps a third digit, or an interval might seem to reach 1."""
    return rounded(math.exp(min(logarithm, 700)), 3 if abs(logarithm) < 0.2 else 2)


def interval(low: float, high: float, show: Callable[[float], str]) -> str:
    """In brackets, after a space. An infinite end is left open."""
    if math.isinf(high):
        return "" if math.isinf(low) else f" (at least {show(low)}, with 95% confidence)"
    if math.isinf(low):
        return f" (at most {show(high)}, with 95% confidence)"
    return f" (95% interval {show(low)} to {show(high)})"


def duration(seconds: float) -> str:
    """Such as '350 µs'."""
    units = (1e-3, 1e-6, "µs"), (1, 1e-3, "ms"), (7200, 1, "s")
    scale, unit = next(((s, u) for below, s, u in units if seconds < below), (3600, "hours"))
    return f"{rounded(seconds / scale)} {unit}"


def listed(names: Iterable[str]) -> str:
    """Such as 'a, b and c'."""
    words = list(dict.fromkeys(names))
    if len(words) > _MOST_NAMES + 1:
        words[_MOST_NAMES:] = [f"{len(words) - _MOST_NAMES} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
