"""Adam in stages, which shows its progress and goes on from a checkpoint."""

import json
import math
from typing import Any

import numpy as np

from bornbench import progress
from bornbench.checkpoint import Checkpoint
from bornbench.errors import InputError
from bornbench.kernels.adam import adam_step, corrections
from bornbench.optimizers import Objective, annealed, require_settings


class Training:
    """Call `descend` once for each stage. `total_steps` is the sum of their steps.

    To resume, make the same calls again: a stage that had ended returns at once. The result is
    that of an unbroken run if each objective depends on its parameters and its `rng` alone.
    """

    def __init__(self, total_steps: int, name: str = "training") -> None:
        self.curves: dict[str, list[float]] = {}
        self._total, self._done, self._stages = total_steps, 0, 0
        self._checkpoint = Checkpoint(name)
        self._state: dict[str, Any] = self._checkpoint.load() or {}

    def descend(
        self,
        objective: Objective,
        start: np.ndarray,
        *,
        steps: int,
        lr: float,
        anneal: bool = True,
        rng: np.random.Generator | None = None,
        curve: str = "loss",
    ) -> np.ndarray:
        """The parameters after `steps`. The loss before each step is added to `curves[curve]`.

        `anneal` lowers the rate to 0 along half a cosine. Give the `rng` that the objective uses.
        """
        require_settings("adam", steps, lr)
        self._stages += 1
        parameters, moments, losses = self._recall(start, rng)
        for step in range(steps):
            if step == len(losses):
                loss, gradient = objective(parameters.reshape(np.shape(start)))
                flat = np.asarray(gradient, dtype=np.float64).reshape(parameters.size)
                if not math.isfinite(loss + flat.sum()):
                    raise InputError(
                        f"Training diverged at step {self._done + 1}. Lower its rate from {lr:g}."
                    )
                rate = annealed(lr, step, steps) if anneal else lr
                parameters = adam_step(
                    parameters, flat, moments, float(rate), corrections(step + 1)
                )
                losses.append(float(loss))
                if self._checkpoint.due():
                    self._note(parameters, moments, losses, rng)
                    self._checkpoint.save(**self._state)
            self._done += 1
            progress.report(self._done, self._total, **{curve: losses[step]})
        self._note(parameters, moments[:, :0], losses, rng)
        self.curves.setdefault(curve, []).extend(losses)
        return parameters.reshape(np.shape(start)).copy()

    def _keys(self) -> list[str]:
        return [f"{name}_{self._stages}" for name in ("parameters", "moments", "losses", "rng")]

    def _note(
        self,
        parameters: np.ndarray,
        moments: np.ndarray,
        losses: list[float],
        rng: np.random.Generator | None,
    ) -> None:
        drawn = json.dumps(rng and rng.bit_generator.state, default=np.ndarray.tolist)
        values = parameters, moments.copy(), np.array(losses), np.array(drawn)
        self._state.update(zip(self._keys(), values, strict=True))

    def _recall(
        self, start: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, np.ndarray, list[float]]:
        if self._keys()[0] not in self._state:
            return np.array(start, dtype=np.float64).ravel(), np.zeros((2, np.size(start))), []
        parameters, moments, losses, drawn = (self._state[key] for key in self._keys())
        if rng is not None:
            rng.bit_generator.state = json.loads(str(drawn))
        return parameters, moments, losses.tolist()
