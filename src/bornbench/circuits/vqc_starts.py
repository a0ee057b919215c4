"""The starts of one VQC's training: what they have spent, and how good the best of them is."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bornbench import progress
from bornbench.optimizers import Descent, Objective, minimize

_REPORTS = 20


class _OutOfGradientsError(Exception):
    pass


class Starts:
    """A start ends at the last step taken once it has used `each` gradients, or all of them have
    used `budget`. `infidelity` gets the angles with the lowest loss so far, and that loss."""

    def __init__(
        self,
        objective: Objective,
        infidelity: Callable[[np.ndarray, float], float],
        *,
        restarts: int,
        each: int | None,
        budget: int | None,
        **how: Any,
    ) -> None:
        self.made = self.gradients = 0
        self._objective, self._infidelity, self._how = objective, infidelity, how
        self._each, self._budget = each or math.inf, budget
        self._total = budget or restarts * (how["steps"] + 1)
        self._leader, self._lowest = np.empty(0), math.inf
        self._reported = 0

    def any_left(self) -> bool:
        return self.gradients != self._budget

    def descend(self, start: np.ndarray) -> Descent:
        norms: list[float] = []
        taken: list[tuple[np.ndarray, float, float]] = []

        def limited(angles: np.ndarray) -> tuple[float, np.ndarray]:
            if len(norms) == self._each or not self.any_left():
                raise _OutOfGradientsError
            self.gradients += 1
            loss, gradient = self._objective(angles)
            norms.append(math.sqrt(gradient @ gradient))
            return loss, gradient

        def watch(step: int, angles: np.ndarray, loss: float) -> None:
            taken.append((angles, loss, norms[-1]))
            if loss < self._lowest:
                self._leader, self._lowest = angles, loss
            self._report(step + 1)

        try:
            descent = minimize(limited, start, watch=watch, **self._how)
        except _OutOfGradientsError:
            descent = Descent(taken[-1][0], [s[1] for s in taken], [s[2] for s in taken])
        self.made += 1
        self._report(0)
        return descent

    def _report(self, steps: int) -> None:
        done = self.gradients if self._budget else self.made * (self._how["steps"] + 1) + steps
        if (due := _REPORTS * done // self._total) > self._reported:
            self._reported = due
            infidelity = self._infidelity(self._leader, self._lowest)
            progress.report(done, self._total, best_infidelity=infidelity)
