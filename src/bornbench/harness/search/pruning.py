"""Optuna's percentile rule, in a form that a worker can apply with no word from the driver."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bornbench import progress
from bornbench.harness.execution.job import Pruned

RUNGS = range(0, 100, 10)  # in percent of a run's own steps, so that any two runs compare
MIN_COMPLETE = 5

# The best value so far at each rung that a run has passed. None before its first finite one.
Curve = Sequence[float | None]


@dataclass
class Pruner:
    """Stops a run that is worse than the threshold at a rung. `sign` makes lower better."""

    curve: str
    sign: int
    thresholds: Mapping[int, float]
    _best: float = math.inf
    _passed: int = 0

    def __call__(self, step: int, total: int, values: Mapping[str, float]) -> None:
        if self.curve not in values:
            return
        if math.isnan(value := float(values[self.curve])):
            raise FloatingPointError(f"{self.curve} is nan at step {step:,}.")
        self._best = min(self._best, self.sign * value)
        while self._passed < len(RUNGS) and 100 * step >= RUNGS[self._passed] * total:
            rung = RUNGS[self._passed]
            self._passed += 1
            # As a curve of its own, it is stored with the run and comes back with its outcome.
            progress.report(step, total, **{_name(rung): self.sign * self._best})
            if step < total and self._best > self.sign * self.thresholds.get(
                rung, self.sign * math.inf
            ):
                raise Pruned(
                    f"At {rung}% of its steps its best {self.curve} was "
                    f"{self.sign * self._best:.4g}, and the threshold {self.thresholds[rung]:.4g}."
                )


def curve_in(metrics: Mapping[str, float]) -> Curve:
    """What a pruner has noted."""
    last = max((rung for rung in RUNGS if _name(rung) in metrics), default=-1)
    return [metrics.get(_name(rung)) for rung in RUNGS if rung <= last]


def never_improve(curves: Sequence[Curve]) -> bool:
    """As when a rising curve is minimized. Runs would then be judged by their first step."""
    return len(curves) >= MIN_COMPLETE and all(len(set(each)) == 1 for each in curves)


def thresholds(
    curves: Sequence[Curve], sign: int, instances: int, after: float
) -> dict[int, float]:
    """From the complete trials' curves on one instance.

    The threshold of a single run is the median. Any of m runs can end a trial, and the worst of m
    typical runs lies at the quantile m / (m + 1), so that is their threshold.
    """
    import numpy as np

    # A run that stopped early keeps its last value.
    whole = [[*each, *[each[-1]] * (len(RUNGS) - len(each))] for each in curves if each]
    if len(whole) < MIN_COMPLETE:
        return {}
    # None becomes NaN, and a rung at which a run had no value gets no threshold.
    table = sign * np.array(whole, dtype=float)
    levels = sign * np.quantile(table, instances / (instances + 1), axis=0)
    pairs = zip(RUNGS, levels.tolist(), strict=True)
    return {r: level for r, level in pairs if r >= round(100 * after) and not math.isnan(level)}


def _name(rung: int) -> str:
    return f"pruning/best_at_{rung}"
