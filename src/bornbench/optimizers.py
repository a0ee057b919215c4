"""Adam, SGD and L-BFGS, for any function that returns a loss and its gradient."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Literal

import numpy as np

from bornbench.errors import InputError, require_at_least, require_one_of, require_positive
from bornbench.kernels.adam import adam_step, corrections

Optimizer = Literal["adam", "sgd", "lbfgs"]
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
Watch = Callable[[int, np.ndarray, float], None]  # (step, parameters, loss)

_LBFGS_MEMORY = 20
_LOGGED_NUMBERS = 2**23
_LEAST_LOGGED_STEPS = 50  # about as many vectors as L-BFGS itself holds


@dataclass
class Descent:
    """One run of an optimiser from one start, with all that it needs to go on.

    Attributes:
        parameters: Where it has got to.
        losses: At the start and after each step.
        gradient_norms: At the same points.
        gradients: Calls of the objective, those of line searches included.
        ended: Whether it has taken its last step.
        memory: The optimiser's own state, which is dropped at the end.
    """

    parameters: np.ndarray
    losses: list[float] = field(default_factory=list)
    gradient_norms: list[float] = field(default_factory=list)
    gradients: int = 0
    ended: bool = False
    memory: dict = field(default_factory=dict, repr=False)

    @property
    def loss(self) -> float:
        return self.losses[-1]

    @property
    def curves(self) -> dict[str, list[float]]:
        return {"loss": self.losses, "gradient_norm": self.gradient_norms}


def require_settings(optimizer: str, steps: int, lr: float, restarts: int = 1) -> None:
    """Refuse settings that no optimiser can run with."""
    require_one_of(Optimizer, optimizer)
    require_at_least(0, steps=steps)
    require_positive(lr=lr)
    if restarts < 1:
        raise InputError(f"restarts counts the first start too: use 1 or more, not {restarts}.")


def minimize(
    objective: Objective,
    start: np.ndarray | Descent,
    *,
    optimizer: Optimizer,
    steps: int,
    lr: float = 0.05,
    tolerance: float = 1e-9,
    anneal: bool = False,
    goal: float = -math.inf,
    max_gradients: float = math.inf,
    final_loss: bool = True,
    watch: Watch = lambda step, parameters, loss: None,
) -> Descent:
    """Minimise by Adam (Kingma and Ba, arXiv:1412.6980), plain SGD or SciPy's L-BFGS-B.

    Args:
        objective: Gives the loss and its gradient. L-BFGS needs them free of noise.
        start: The first parameters, or an unfinished descent, which is continued in place.
        optimizer: `adam`, `sgd` or `lbfgs`.
        steps: The most steps to take.
        lr: The learning rate of Adam and SGD. L-BFGS finds its own step lengths.
        tolerance: L-BFGS ends once a step gains under this times max(|loss|, 1).
        anneal: Lower the rate to 0 along half a cosine.
        goal: End once the loss is this low.
        max_gradients: End at the last point accepted once the objective has had so many calls.
        final_loss: With False, Adam and SGD do not evaluate the point that they end on.
        watch: Sees the start and every step, and may keep the parameters. A descent that is saved
            during this call continues exactly as an unbroken one.

    Returns:
        The descent, with its last parameters and its curves.
    """
    require_settings(optimizer, steps, lr)
    descent = start if isinstance(start, Descent) else Descent(np.array(start, dtype=np.float64))
    if optimizer == "lbfgs" and steps:
        with suppress(_EndedError):
            while not descent.ended:
                _lbfgs(objective, descent, steps, tolerance, goal, max_gradients, watch)
    else:
        while not descent.ended and (step := len(descent.losses)) < steps + final_loss:
            at = descent.parameters
            loss, gradient = objective(at)
            descent.gradients += 1
            if not math.isfinite(_record(descent, loss, gradient)):
                raise InputError(f"Training diverged at step {step}. Lower its rate from {lr:g}.")
            descent.ended = step == steps or loss <= goal or descent.gradients >= max_gradients
            if not descent.ended:
                rate = lr * math.cos(math.pi / 2 * step / steps) ** 2 if anneal else lr
                sgd = optimizer == "sgd"
                descent.parameters = at - rate * gradient if sgd else _adam(descent, gradient, rate)
            watch(step, at, descent.loss)
    descent.ended, descent.memory = True, {}
    return descent


def load_libraries() -> None:
    """Import now what the first descent would, so that it stays out of the timings."""
    import_module("scipy.optimize")
    minimize(lambda at: (0.0, at), np.zeros(1), optimizer="adam", steps=1)


class _EndedError(Exception):
    """Leaves SciPy's loop."""


def _record(descent: Descent, loss: float, gradient: np.ndarray) -> float:
    descent.losses.append(float(loss))
    descent.gradient_norms.append(float(np.linalg.norm(gradient)))
    return descent.loss + descent.gradient_norms[-1]


def _adam(descent: Descent, gradient: np.ndarray, lr: float) -> np.ndarray:
    at, memory = descent.parameters, descent.memory
    if not memory:
        memory["moments"] = np.zeros((2, at.size))
    flat = np.asarray(gradient, dtype=np.float64).reshape(at.size)
    bias = corrections(len(descent.losses))
    return adam_step(at.ravel(), flat, memory["moments"], float(lr), bias).reshape(at.shape)


def _lbfgs(
    objective: Objective,
    descent: Descent,
    steps: int,
    tolerance: float,
    goal: float,
    max_gradients: float,
    watch: Watch,
) -> None:
    """One call of SciPy, which hides its state. So the objective's answers are logged, and a
    resumed call replays them. When the log is full, the next call starts from the last point."""
    from scipy.optimize import fmin_l_bfgs_b

    shape, size = descent.parameters.shape, descent.parameters.size
    memory = descent.memory = descent.memory or {"from": descent.parameters, "step": 0, "log": []}
    first, log = memory["step"], memory["log"]
    last = min(steps, first + max(_LEAST_LOGGED_STEPS, _LOGGED_NUMBERS // size))
    step, calls = first - 1, 0

    def evaluate(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal calls
        if calls == len(log):
            if descent.gradients >= max_gradients:
                raise _EndedError
            loss, gradient = objective(parameters.reshape(shape))
            log.append((float(loss), np.array(gradient, dtype=np.float64).ravel()))
            descent.gradients += 1
        loss, gradient = log[calls]
        calls += 1
        if calls == 1:
            accept(parameters)
        return loss, gradient.copy()

    def accept(parameters: np.ndarray) -> None:  # a line search ends on the point it accepts
        nonlocal step
        step += 1
        if step == len(descent.losses):
            descent.parameters = parameters.reshape(shape).copy()
            _record(descent, *log[calls - 1])
            descent.ended = step == steps or descent.loss <= goal
            watch(step, descent.parameters, descent.loss)
        if descent.ended:
            raise _EndedError

    fmin_l_bfgs_b(
        evaluate,
        memory["from"].ravel(),
        m=_LBFGS_MEMORY,
        factr=tolerance / np.finfo(float).eps,
        pgtol=0,
        maxiter=last - first,
        maxfun=np.inf,
        callback=accept,
    )
    descent.ended = step < last
    descent.memory = {"from": descent.parameters, "step": step, "log": log[-1:]}
