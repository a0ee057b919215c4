"""Hydra's ranges as Optuna's distributions."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from hydra.core.override_parser.types import Override
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import create_trial

from bornbench.errors import InputError
from bornbench.harness.config.overrides import values_of

MAX_KEYS = 100
MAX_CHOICES = 1000

Point = dict[str, Any]  # by config key
Params = dict[str, Any]  # the same as Optuna holds it: a choice is its JSON


class Space:
    """The searched keys, each with its distribution."""

    def __init__(self, ranges: Mapping[str, Override]) -> None:
        if not ranges:
            raise InputError("There is nothing to search. Add a range: 'train.lr=interval(0.1,1)'.")
        if len(ranges) > MAX_KEYS:
            raise InputError(f"A search may have {MAX_KEYS} keys, not {len(ranges):,}.")
        self.keys = list(ranges)
        # Sorted, so that the order of a command's words does not change its trials.
        self.distributions: dict[str, Any] = {
            key: _distribution(ranges[key]) for key in sorted(ranges)
        }

    def point(self, params: Params) -> Point:
        """Empty params give the empty point, which leaves every key at its default."""
        return {k: _value(self.distributions[k], params[k]) for k in self.keys if params}

    def distributions_of(self, params: Params) -> dict[str, Any]:
        return self.distributions if params else {}

    def params(self, point: Point) -> Params | None:
        """None if the point lies outside."""
        params = {key: point.get(key) for key in self.distributions}
        for key, each in self.distributions.items():
            if key in point and isinstance(each, CategoricalDistribution):
                same = (choice for choice in each.choices if json.loads(str(choice)) == point[key])
                params[key] = next(same, None)
            elif not isinstance(params[key], int | float):
                return None
        try:
            create_trial(params=params, distributions=self.distributions, value=0)
        except ValueError:
            return None
        return params

    def probes(self) -> list[Params]:
        """The middle, and from there each key at its ends or at each of its choices."""
        marks = {key: _marks(each) for key, each in self.distributions.items()}
        middle = {key: values[0] for key, values in marks.items()}
        return [middle, *(middle | {key: v} for key, values in marks.items() for v in values[1:])]

    def grid(self) -> Iterator[Params] | None:
        """Every point, unless a key is continuous."""
        steps = list(map(_steps, self.distributions.values()))
        if any(each is None for each in steps):
            return None
        # A study ends long before it has been through a longer key.
        rows = itertools.product(*(itertools.islice(each or (), 100_000) for each in steps))
        return (dict(zip(self.distributions, row, strict=True)) for row in rows)


def _distribution(override: Override) -> BaseDistribution:
    sweep: Any = override.value()
    text, tags = override.input_line, set(getattr(sweep, "tags", ()))
    log = "log" in tags
    if tags - {"log"} or (log and override.is_choice_sweep()):
        raise InputError(f"'{text}': the only tag is log, on an interval() or a range().")
    if override.is_interval_sweep() or override.is_range_sweep():
        low, high = sweep.start, sweep.end if override.is_interval_sweep() else sweep.stop
        step = getattr(sweep, "step", None)
        if not (math.isfinite(high - low) and low < high and (step is None or step > 0)):
            raise InputError(f"'{text}' must rise from one finite number to another.")
        if log and (low <= 0 or step not in (None, 1)):
            raise InputError(f"'{text}': a log range starts above 0 and has no step.")
        if step is not None:  # the end is left out, as it is in a sweep
            start, end, stride = (Decimal(str(each)) for each in (low, high, step))
            high = start + (math.ceil((end - start) / stride) - 1) * stride
        if isinstance(low, int) and isinstance(step, int | None):
            return IntDistribution(low, int(high), log=log, step=step or 1)
        return FloatDistribution(low, float(high), log=log, step=None if log else step)
    choices = list(dict.fromkeys(map(json.dumps, values_of(override))))
    if len(choices) > MAX_CHOICES:
        raise InputError(f"{override.key_or_group} needs 1 to {MAX_CHOICES:,} choices.")
    return CategoricalDistribution(choices)


def _value(distribution: Any, param: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return json.loads(param)
    if isinstance(distribution, FloatDistribution) and distribution.step:
        return float(f"{param:.12g}")  # 0.3, not 0.30000000000000004
    return param


def _marks(distribution: Any) -> list[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    low, high, step = distribution.low, distribution.high, distribution.step
    # Off centre, so that an interval gives a number that is not whole.
    middle = low * (high / low) ** 0.4771 if distribution.log else low + (high - low) * 0.4771
    return [low + round((middle - low) / step) * step if step else middle, low, high]


def _steps(distribution: Any) -> Iterator[Any] | None:
    if isinstance(distribution, CategoricalDistribution):
        return iter(distribution.choices)
    low, high, step = distribution.low, distribution.high, distribution.step
    if not step:
        return None
    return (min(low + i * step, high) for i in range(round((high - low) / step) + 1))
