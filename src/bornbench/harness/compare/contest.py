"""What a kind of problem declares: its contenders, and the work that each would take."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Work:
    """What one run would take, in CPU seconds that are reckoned from sizes and never from a clock.

    Args:
        fixed: The seconds that no budget can lower.
        key: The config key that bounds the rest, as a count of updates or steps.
        each: The seconds of one of those.
        least: The fewest that are worth running.
        usual: The count that the method takes when the key is not set, if it has a fixed one.
        settings: Other keys to set.
    """

    fixed: float = 0.0
    key: str = ""
    each: float = 0.0
    least: float = 0.0
    usual: float = math.inf
    settings: Mapping[str, Any] = field(default_factory=dict)


# Of a sampler or a model, on what `Arena.instance` gives. It raises InputError if it cannot run.
Estimate = Callable[[Any, Any], Work]


@dataclass(frozen=True)
class Nominee:
    """A choice of sampler or model that enters unasked.

    Args:
        name: The choice.
        work: Its estimate.
        share: Its weight when its side's seconds are divided.
        essential: Whether it enters however many instances there are.
    """

    name: str
    work: Estimate
    share: float = 1.0
    essential: bool = False


@dataclass(frozen=True)
class Arena:
    """One kind of problem.

    Args:
        experiment: The choice that runs and scores one contender.
        group: The group that the contenders are choices of.
        classical: That side, in the order in which a budget admits them.
        quantum: Likewise.
        plain: A choice that any problem of the kind accepts, with which the command is checked.
        instance: From the built experiment, what the estimates need to know of the problem.
        scoring: The seconds to score and log a run on such an instance.
        other: The estimate for a choice that is on neither side's list.
        seeds: Those that are run unless the command gives some.
    """

    experiment: str
    group: str
    classical: tuple[Nominee, ...]
    quantum: tuple[Nominee, ...]
    plain: str
    instance: Callable[[Any], Any]
    scoring: Callable[[Any], float]
    other: Estimate = lambda part, instance: Work()
    seeds: tuple[int, ...] = (0,)
