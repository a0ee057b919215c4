"""Adam, SGD and L-BFGS with restarts, for any function that returns a loss and its gradient."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from itertools import count, takewhile
from typing import Literal

import numpy as np

from bornbench.errors import InputError, require_at_least, require_one_of
from bornbench.kernels.adam import adam_step, corrections

Optimizer = Literal["adam", "sgd", "lbfgs"]
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
Watch = Callable[[int, np.ndarray, float], None]  # (step, parameters, loss)

_LBFGS_MEMORY = 20


@dataclass(frozen=True)
class Descent:
    """Where one start ended. The curves hold the start and then a value for each step."""

    parameters: np.ndarray
    losses: list[float]
    gradient_norms: list[float]

    @property
    def loss(self) -> float:
        return self.losses[-1]

    @property
    def curves(self) -> dict[str, list[float]]:
        return {"loss": self.losses, "gradient_norm": self.gradient_norms}


def require_settings(optimizer: str, steps: int, lr: float, restarts: int = 1) -> None:
    require_one_of(Optimizer, optimizer)
    require_at_least(0, steps=steps)
    if not lr > 0:
        raise InputError(f"lr must be above 0, not {lr}.")
    if restarts < 1:
        raise InputError(f"restarts counts the first start too: use 1 or more, not {restarts}.")


def minimize(
    objective: Objective,
    start: np.ndarray,
    *,
    optimizer: Optimizer,
    steps: int,
    lr: float = 0.05,
    tolerance: float = 1e-9,
    anneal: bool = False,
    watch: Watch = lambda step, parameters, loss: None,
) -> Descent:
    """Adam and SGD take all their steps at rate `lr`. L-BFGS needs a loss free of noise, finds its
    own step lengths, and stops once a step gains under `tolerance` times max(|loss|, 1).

    `anneal` lowers the rate to 0 along half a cosine. `watch` sees the start and every step, and
    may keep the parameters that it is given.
    """
    require_settings(optimizer, steps, lr)
    parameters = np.array(start, dtype=np.float64)
    if optimizer == "lbfgs" and steps:
        return _lbfgs(objective, parameters, steps, tolerance, watch)
    move = adam(parameters.size) if optimizer == "adam" else _sgd
    losses, norms = [], []
    for step in range(steps + 1):
        loss, gradient = objective(parameters)
        losses.append(float(loss))
        norms.append(float(np.linalg.norm(gradient)))
        if not np.isfinite(losses[-1] + norms[-1]):
            raise InputError(f"Training diverged at step {step}. Lower train.lr from {lr}.")
        watch(step, parameters, losses[-1])
        if step < steps:
            rate = annealed(lr, step, steps) if anneal else lr
            parameters = move(parameters, gradient, rate)
    return Descent(parameters, losses, norms)


def annealed(lr: float, step: int, steps: int) -> float:
    return lr * math.cos(math.pi / 2 * step / steps) ** 2


def best_of(
    restarts: int,
    descend: Callable[[np.ndarray], Descent],
    start: Callable[[int, Descent | None], np.ndarray],
    goes_on: Callable[[], bool] = lambda: True,
) -> Descent:
    """The descent that ends lowest. `start` gets the attempt's number and the best one so far."""
    best = descend(start(0, None))
    for attempt in takewhile(lambda _: goes_on(), range(1, restarts)):
        best = min(best, descend(start(attempt, best)), key=lambda descent: descent.loss)
    return best


def load_libraries() -> None:
    """Import now what the first descent would, so that it stays out of the timings."""
    import_module("scipy.optimize")
    adam(1)(np.zeros(1), np.zeros(1), 1.0)


def _sgd(parameters: np.ndarray, gradient: np.ndarray, lr: float) -> np.ndarray:
    return parameters - lr * gradient


def adam(size: int) -> Callable[[np.ndarray, np.ndarray, float], np.ndarray]:
    moments, steps = np.zeros((2, size)), count(1)

    def move(parameters: np.ndarray, gradient: np.ndarray, lr: float) -> np.ndarray:
        flat = np.asarray(gradient, dtype=np.float64).reshape(size)
        moved = adam_step(parameters.ravel(), flat, moments, float(lr), corrections(next(steps)))
        return moved.reshape(parameters.shape)

    return move


def _lbfgs(
    objective: Objective, start: np.ndarray, steps: int, tolerance: float, watch: Watch
) -> Descent:
    from scipy.optimize import fmin_l_bfgs_b

    reached, latest = start, (0.0, 0.0)
    path: list[tuple[float, float]] = []

    def evaluate(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal latest
        loss, gradient = objective(parameters.reshape(start.shape))
        latest = float(loss), float(np.linalg.norm(gradient))
        if not path:
            accept(parameters)
        return loss, np.asarray(gradient, dtype=np.float64).ravel()

    def accept(parameters: np.ndarray) -> None:  # a line search ends on the point it accepts
        nonlocal reached
        reached = parameters.reshape(start.shape).copy()
        watch(len(path), reached, latest[0])
        path.append(latest)

    fmin_l_bfgs_b(
        evaluate,
        start.ravel(),
        m=_LBFGS_MEMORY,
        factr=tolerance / np.finfo(float).eps,
        pgtol=0,
        maxiter=steps,
        maxfun=np.inf,
        callback=accept,
    )
    return Descent(reached, [loss for loss, _ in path], [norm for _, norm in path])
