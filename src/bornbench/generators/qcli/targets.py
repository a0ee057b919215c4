"""IQP circuits whose shots have a high QCLI, as targets for a smaller learner.

The objective is the QCLI of the shots' mean order spectrum, which follows exactly from the circuit.
Angles start as N(0, 1 / gates): from uniform angles the shots look like noise, and neither
gradients nor SPSA lift QCLI much above 0.06.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bornbench.iqp.exact import ExactEngine
from bornbench.iqp.losses import Loss
from bornbench.metrics.qcli import binomial_shares, divergence_from_binomial, order_shares
from bornbench.optimizers import Objective
from bornbench.training import Trainer

Push = Literal["spsa", "gradient"]

# Each is divided by the root of the gate count. Larger angles or steps scramble the circuit into
# one whose shots look like noise, and from there neither method can move QCLI.
_START_SCALE = 1.0
_LEARNING_RATES = {"spsa": 0.04, "gradient": 0.06}
_PERTURBATION = 0.06


@dataclass(frozen=True)
class ExpectedQcli:
    """The QCLI of the mean order spectrum of so many shots, from the circuit's coefficients."""

    n: int
    shots: int

    def __call__(self, coefficients: np.ndarray) -> float:
        return divergence_from_binomial(self._spectrum(coefficients)[0])

    def negated(self) -> Loss:
        orders = np.bitwise_count(np.arange(2**self.n)).astype(np.intp)

        def function(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            shares, total = self._spectrum(coefficients)
            by_share = np.log2(2 * shares / (shares + binomial_shares(self.n))) / 2
            by_square = (by_share - by_share @ shares) * (1 - 1 / self.shots) / total
            coefficients *= (-2 * by_square).astype(coefficients.dtype)[orders]
            return -divergence_from_binomial(shares), coefficients

        return Loss(function, "coefficients")

    def _spectrum(self, coefficients: np.ndarray) -> tuple[np.ndarray, float]:
        power = np.square(coefficients, dtype=np.float64) * (1 - 1 / self.shots) + 1 / self.shots
        return order_shares(power), float(power.sum())


def raise_qcli(
    engine: ExactEngine, push: Push, goal: float, steps: int, shots: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[float]]:
    """From small random angles to the goal or the last step: the angles, and each step's QCLI."""
    unit = len(engine.gates) ** -0.5
    expected = ExpectedQcli(engine.gates.n, shots)
    objective = engine.objective(expected.negated())
    if push == "spsa":
        objective = _spsa(lambda at: -expected(engine.coefficients(at)), _PERTURBATION * unit, rng)
    with Trainer("target", steps, rng) as trainer:
        descent = trainer.descend(
            objective,
            rng.normal(0, _START_SCALE * unit, len(engine.gates)),
            optimizer="adam",
            steps=steps,
            lr=_LEARNING_RATES[push] * unit,
            goal=-goal,
            watch=lambda step, _, loss: trainer.report(step, target_qcli=-loss),
        )
    return descent.parameters, trainer.curves["target_qcli"]


def _spsa(loss: Callable[[np.ndarray], float], size: float, rng: np.random.Generator) -> Objective:
    """The loss and gradient as two evaluations along one random direction estimate them."""

    def estimate(angles: np.ndarray) -> tuple[float, np.ndarray]:
        nudge = size * rng.choice([-1.0, 1.0], len(angles))
        up, down = loss(angles + nudge), loss(angles - nudge)
        return (up + down) / 2, (up - down) / (2 * nudge)

    return estimate
