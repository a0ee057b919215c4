"""Fitting an IQP circuit's angles to bitstrings."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from bornbench.dataset import Dataset
from bornbench.errors import InputError, require_at_least, require_one_of
from bornbench.iqp.devices import Device, DeviceName
from bornbench.iqp.engines import EXACT_UP_TO
from bornbench.iqp.estimator import MAX_CELLS, Estimator
from bornbench.iqp.exact import MAX_EXACT_QUBITS, ExactEngine
from bornbench.iqp.gates import GateSet
from bornbench.mmd import default_bandwidths
from bornbench.optimizers import Descent, Objective, Optimizer, require_settings
from bornbench.training import Trainer

LossName = Literal["mmd", "kl", "hellinger"]
EngineName = Literal["exact", "estimator"]

_CHECKS = 40  # of the validation loss, in each start
_RESTART_UP_TO = 18  # qubits, while a start takes only seconds
_CHECK_EFFORT = 4  # times the masks and the samples of a step


@dataclass(frozen=True, kw_only=True)
class IqpTraining:
    """The `train` keys of an IQP circuit. Those left at None follow from its size.

    Args:
        loss: `mmd`, or on the exact engine `kl` or `hellinger`.
        optimizer: `adam`, `sgd`, or on the exact engine `lbfgs`.
        steps: For each start.
        restarts: Starts, counting the first.
        lr: The first learning rate, which falls to 0 along half a cosine.
        engine: `exact` or `estimator`.
        masks: Drawn by the estimator at each step.
        samples: Spin vectors, likewise.
    """

    loss: LossName = "mmd"
    optimizer: Optimizer = "adam"
    steps: int = 1000
    restarts: int | None = None
    lr: float | None = None
    engine: EngineName | None = None
    masks: int = 2000
    samples: int = 256

    def __post_init__(self) -> None:
        lr = 1 if self.lr is None else self.lr
        restarts = 1 if self.restarts is None else self.restarts
        require_settings(self.optimizer, self.steps, lr, restarts)
        require_at_least(1, masks=self.masks)
        require_at_least(2, samples=self.samples)
        require_one_of(LossName, self.loss)
        if self.engine is not None:
            require_one_of(EngineName, self.engine)
        if self.engine == "estimator" and self._needs_exact:
            raise InputError("The estimator takes only train.loss=mmd, with adam or sgd.")

    @property
    def _needs_exact(self) -> bool:
        return self.loss != "mmd" or self.optimizer == "lbfgs"

    def is_exact(self, n: int) -> bool:
        asked = self._needs_exact or self.engine == "exact"
        if asked and n > MAX_EXACT_QUBITS:
            raise InputError(
                f"The exact engine, which L-BFGS and the likelihood-type losses need, takes up to "
                f"{MAX_EXACT_QUBITS} qubits, not {n}. Use train.loss=mmd, train.optimizer=adam "
                "and train.engine=estimator."
            )
        return asked or (self.engine is None and n <= EXACT_UP_TO)


@dataclass(frozen=True)
class FittedAngles:
    """The angles that did best on validation data, their step, and the `start` that they came
    from. The curves run on through every restart."""

    angles: np.ndarray
    step: int
    start: np.ndarray
    curves: dict[str, list[float]]


def fit_angles(
    gates: GateSet,
    start: Callable[[], np.ndarray],
    train: Dataset,
    validation: Dataset,
    bandwidths: Sequence[float],
    settings: IqpTraining,
    rng: np.random.Generator,
    device: DeviceName | Device = "cpu",
) -> FittedAngles:
    """Descend from `start()` once for each restart, checking the validation loss on the way."""
    gates.require_data(train)
    gates.require_data(validation)
    objective, validate, usual_mmd = _objectives(
        gates, train, validation, bandwidths, settings, rng, device
    )
    exact = settings.is_exact(gates.n)
    every = max(1, settings.steps // _CHECKS)
    restarts = settings.restarts or (4 if exact and gates.n <= _RESTART_UP_TO else 1)

    def check(angles: np.ndarray) -> None:
        step, loss = trainer.points - 1, validate(angles)[0]
        if trainer.keep(loss, angles=angles, step=step, start=first):
            trainer.best["mmd2"] = float(usual_mmd(angles)[0] if usual_mmd else loss)
        trainer.report(step, validation_loss=loss, kept_mmd2=trainer.best["mmd2"])

    def watch(step: int, angles: np.ndarray, loss: float) -> None:
        trainer.report(trainer.points - 1, loss=loss)
        if step % every == 0:
            check(angles)

    def check_the_end(descent: Descent) -> None:
        if (len(descent.losses) - 1) % every:
            check(descent.parameters)

    # Adam moves every angle by about lr, and the moves of a qubit's gates add up in quadrature.
    lr = settings.lr or (0.3 if exact else 0.05) / math.sqrt(gates.most_on_a_qubit)
    with Trainer("iqp", restarts * (settings.steps + 1) - 1, rng) as trainer:
        for _ in range(restarts):
            first = start()
            trainer.descend(
                objective,
                first,
                optimizer=settings.optimizer,
                steps=settings.steps,
                lr=lr,
                tolerance=1e-12,
                anneal=True,
                watch=watch,
                after=check_the_end,
            )
    curves, best = trainer.curves, trainer.best
    checked = [step for step, values in trainer.reports if "validation_loss" in values]
    held = np.repeat(curves["validation_loss"], np.diff([*checked, trainer.points]))
    curves = {"loss": curves["loss"], "validation_loss": held.tolist()}
    return FittedAngles(best["angles"], best["step"], best["start"], curves)


def _objectives(
    gates: GateSet,
    train: Dataset,
    validation: Dataset,
    bandwidths: Sequence[float],
    settings: IqpTraining,
    rng: np.random.Generator,
    device: DeviceName | Device,
) -> tuple[Objective, Objective, Objective | None]:
    """To train on, to validate with and, if that is another, the validation MMD^2 at the default
    bandwidths, by which any two settings compare."""
    usual = default_bandwidths(gates.n)
    is_usual = settings.loss == "mmd" and tuple(bandwidths) == tuple(usual)
    if not settings.is_exact(gates.n):
        estimator = Estimator(gates, device, settings.masks, settings.samples)
        masks, samples = (
            min(_CHECK_EFFORT * count, MAX_CELLS // gates.n)
            for count in (settings.masks, settings.samples)
        )
        checker, seed = Estimator(gates, device, masks, samples), rng.integers(2**63)

        def validate(sigmas: Sequence[float], angles: np.ndarray) -> tuple[float, np.ndarray]:
            same_draws = np.random.default_rng(seed)  # so that checks differ by the angles alone
            return checker.mmd_objective(validation, sigmas, same_draws)(angles)

        objective = estimator.mmd_objective(train, bandwidths, rng)
        return (
            objective,
            partial(validate, bandwidths),
            None if is_usual else partial(validate, usual),
        )
    exact = ExactEngine(gates, device, np.float64 if settings.optimizer == "lbfgs" else np.float32)
    usual_mmd = None if is_usual else exact.mmd_objective(validation, usual, rng)
    if settings.loss == "mmd":
        return (
            exact.mmd_objective(train, bandwidths, rng),
            exact.mmd_objective(validation, bandwidths, rng),
            usual_mmd,
        )
    # The Hellinger distance to a few shots favours a model that is too narrow. KL does not.
    loss = (exact.kl if settings.loss == "kl" else exact.hellinger)(train.histogram())
    return exact.objective(loss), exact.objective(exact.kl(validation.histogram())), usual_mmd
