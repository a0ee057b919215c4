"""Choosing gates, a loss and a start on validation data, by successive halving.

See Jamieson and Talwalkar, arXiv:1502.07943. Each round keeps a third of the starts, and gives
them three times the steps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bornbench.iqp.gates import GateSet
from bornbench.iqp.hopping import hop
from bornbench.iqp.objectives import LossName, Objectives
from bornbench.iqp.training import IqpTraining
from bornbench.optimizers import Descent
from bornbench.training import Trainer

_FACTOR = 3
_CHECKS = 40  # of the validation loss, in `train.steps` steps
_HOP_RATE = 1.5  # times the usual one


@dataclass(frozen=True)
class FittedAngles:
    """What did best on validation data, and the `start` that it came from. The curves run on
    through the whole race."""

    gates: GateSet
    angles: np.ndarray
    start: np.ndarray
    metrics: dict[str, float]
    curves: dict[str, list[float]]


@dataclass
class _Configuration:
    gates: GateSet
    loss: LossName
    start: np.ndarray
    angles: np.ndarray | None = None


def race(
    gate_sets: Sequence[GateSet],
    objectives: Callable[[GateSet], Objectives],
    start: Callable[[GateSet], np.ndarray],
    settings: IqpTraining,
    rng: np.random.Generator,
) -> FittedAngles:
    """Train each gate set with each loss, and keep the angles that do best on validation data.

    Args:
        gate_sets: The choices, the smallest first.
        objectives: Makes the losses of one of them.
        start: Draws first angles for one of them.
        settings: The `train` keys.
        rng: For the hops and the estimator.

    Returns:
        The best angles of any check, whether or not their start went on to win.
    """
    smallest = gate_sets[0]
    losses = settings.losses(smallest.n)
    choices = [(gates, loss) for gates in gate_sets for loss in losses]
    starts = range(settings.starts(smallest.n, len(choices)))
    entrants = [
        _Configuration(gates, loss, start(gates)) for gates, loss in choices for _ in starts
    ]
    # One engine's work space at a time is enough, and may take gigabytes.
    objectives = lru_cache(1)(objectives)
    if hops := settings.hops_for(smallest):
        lr = _HOP_RATE * settings.rate(smallest)
        found = hop(smallest, objectives(smallest).smoothed_kl(), hops, lr, rng)
        entrants.append(_Configuration(smallest, "kl", np.zeros(len(smallest)), found))
    sizes = [len(entrants)]
    while sizes[-1] > 1:
        sizes.append(max(1, sizes[-1] // _FACTOR))
    rounds = [(size, settings.steps // _FACTOR**k) for k, size in enumerate(sizes[::-1])][::-1]
    total = sum(size * (steps + 1) for size, steps in rounds) - 1

    with Trainer("iqp", total, rng) as trainer:
        runner = _RaceTrainer(trainer, gate_sets, objectives, settings, rng)
        for size, steps in rounds:
            scores = [runner.advance(entrant, steps) for entrant in entrants[:size]]
            entrants = [entrants[index] for index in np.argsort(scores, kind="stable")]
    best, curves = trainer.best, trainer.curves
    checked = [step for step, values in trainer.reports if "validation_loss" in values]
    held = np.repeat(curves["validation_loss"], np.diff([*checked, trainer.points]))
    gates = gate_sets[best["gates"]]
    metrics = {"best_step": best["step"], "max_weight": int(gates.weights.max())}
    metrics |= {f"loss_is_{loss}": loss == best["trained_by"] for loss in losses if losses[1:]}
    return FittedAngles(
        gates,
        best["angles"],
        best["start"],
        {name: int(value) for name, value in metrics.items()},
        {"loss": curves["loss"], "validation_loss": held.tolist()},
    )


@dataclass(frozen=True)
class _RaceTrainer:
    trainer: Trainer
    gate_sets: Sequence[GateSet]
    objectives: Callable[[GateSet], Objectives]
    settings: IqpTraining
    rng: np.random.Generator

    def advance(self, entrant: _Configuration, steps: int) -> float:
        """Train for one round, and give the validation loss at its end."""
        trainer, settings, objectives = self.trainer, self.settings, self.objectives(entrant.gates)
        validate = objectives.validation_loss(settings.loss == "mmd")
        origin = {"gates": self.gate_sets.index(entrant.gates), "trained_by": entrant.loss}
        every, lr = max(1, settings.steps // _CHECKS), settings.rate(entrant.gates)
        at, lr = (entrant.start, lr) if entrant.angles is None else (entrant.angles, lr / 2)

        def check(angles: np.ndarray) -> None:
            step, loss = trainer.points - 1, validate(angles)
            if trainer.keep(loss, angles=angles, step=step, start=entrant.start, **origin):
                trainer.best["mmd2"] = float(objectives.usual_mmd2(angles))
            trainer.report(step, validation_loss=loss, kept_mmd2=trainer.best["mmd2"])

        def watch(step: int, angles: np.ndarray, loss: float) -> None:
            trainer.report(trainer.points - 1, loss=loss)
            if step % every == 0:
                check(angles)

        def check_the_end(descent: Descent) -> None:
            if (len(descent.losses) - 1) % every:
                check(descent.parameters)

        entrant.angles = trainer.descend(
            objectives.training(entrant.loss, self.rng),
            at,
            optimizer=settings.optimizer,
            steps=steps,
            lr=lr,
            tolerance=1e-12,
            anneal=True,
            watch=watch,
            after=check_the_end,
        ).parameters
        return validate(entrant.angles)
