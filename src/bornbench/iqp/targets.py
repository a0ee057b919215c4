"""IQP circuits whose shots have a high QCLI, as targets for a smaller learner."""

from typing import Literal

import numpy as np

from bornbench.iqp.exact import ExactEngine
from bornbench.iqp.losses import Loss
from bornbench.metrics.qcli import binomial_shares, jensen_shannon
from bornbench.optimizers import Objective, adam

Push = Literal["spsa", "gradient"]

_LEARNING_RATES = {"spsa": 0.01, "gradient": 0.02}
_PERTURBATION = 0.02


def qcli_loss(n: int, shots: int) -> Loss:
    """Minus the QCLI of the expected order spectrum of so many shots."""
    orders = np.bitwise_count(np.arange(2**n)).astype(np.intp)
    binomial = binomial_shares(n)
    noise = binomial * 2**n / shots

    def function(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        power = (1 - 1 / shots) * np.bincount(orders, coefficients**2) + noise
        shares = power / power.sum()
        by_share = np.log2(2 * shares / (shares + binomial)) / 2
        by_power = (by_share - by_share @ shares) / power.sum()
        coefficients *= (-2 * (1 - 1 / shots) * by_power).astype(coefficients.dtype)[orders]
        return -jensen_shannon(shares, binomial), coefficients

    return Loss(function, "coefficients")


def raise_qcli(
    engine: ExactEngine,
    start: np.ndarray,
    *,
    push: Push,
    goal: float,
    steps: int,
    shots: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[float]]:
    """The angles once they reach the goal or the steps run out, and the QCLI at each step."""
    loss = qcli_loss(engine.gates.n, shots)
    objective = engine.objective(loss) if push == "gradient" else _spsa(engine, loss, rng)
    angles, direction, path = start, adam(), []
    for step in range(steps + 1):
        value, gradient = objective(angles)
        path.append(-value)
        if path[-1] >= goal or step == steps:
            break
        angles = angles - _LEARNING_RATES[push] * direction(gradient)
    return angles, path


def _spsa(engine: ExactEngine, loss: Loss, rng: np.random.Generator) -> Objective:
    """The loss and gradient as two evaluations along one random direction estimate them."""

    def estimate(angles: np.ndarray) -> tuple[float, np.ndarray]:
        nudge = _PERTURBATION * rng.choice([-1.0, 1.0], len(angles))
        up, down = (loss.function(engine.coefficients(angles + s * nudge))[0] for s in (1, -1))
        return (up + down) / 2, (up - down) / (2 * nudge)

    return estimate
