"""What training an IQP circuit, or its classical twin, minimises and is checked by."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, cast

import numpy as np

from bornbench.dataset import Dataset
from bornbench.iqp.estimator import MAX_CELLS, Estimator
from bornbench.iqp.exact import ExactEngine
from bornbench.iqp.gates import GateSet
from bornbench.mmd import default_bandwidths
from bornbench.optimizers import Objective

LossName = Literal["mmd", "kl", "hellinger"]
Score = Callable[[np.ndarray], float]

_SMOOTHING = 0.01  # of KL in training, so that a row near a zero does not swamp the gradient
_SEARCH_SMOOTHING = 8
_ROUNDING = 1e-3  # of the penalty's corner, in radians
_CHECK_EFFORT = 4  # times the masks and the samples of a step


class Engines(NamedTuple):
    """The kind of model that is trained: by default, the circuit."""

    exact: type[ExactEngine] = ExactEngine
    estimator: type[Estimator] = Estimator


@dataclass(frozen=True, kw_only=True)
class Objectives:
    """The losses of one gate set.

    Args:
        train: The shots to learn.
        validation: The shots to check on.
        bandwidths: The sigmas of the training kernel.
        sparsity: The penalty that goes with KL, times the root of the shots.
        engine: Holds the gates.
        seed: Of the estimator's checks, which then differ by the angles alone.
    """

    train: Dataset
    validation: Dataset
    bandwidths: Sequence[float]
    sparsity: float
    engine: ExactEngine | Estimator
    seed: int

    def training(self, loss: LossName, rng: np.random.Generator) -> Objective:
        engine = self.engine
        if loss == "mmd" or isinstance(engine, Estimator):
            return engine.mmd_objective(self.train, self.bandwidths, rng)
        if loss == "hellinger":
            return engine.objective(engine.hellinger(self.train.histogram()))
        return self._kl(_SMOOTHING, self.sparsity)

    def smoothed_kl(self) -> Objective:
        """For a global search. Smoothing levels the walls that the model's zeros raise between
        minima. It also weakens the gradient, and so the penalty is halved."""
        return self._kl(_SEARCH_SMOOTHING, self.sparsity / 2)

    def validation_loss(self, by_mmd: bool) -> Score:
        """MMD^2, or else KL: the Hellinger distance to a few shots favours too narrow a model."""
        if by_mmd or isinstance(self.engine, Estimator):
            return self._validation_mmd2(self.bandwidths)
        objective = self.engine.objective(self.engine.kl(self.validation.histogram()))
        return lambda angles: objective(angles)[0]

    @cached_property
    def usual_mmd2(self) -> Score:
        """On validation shots at the default bandwidths, by which any two settings compare."""
        return self._validation_mmd2(default_bandwidths(self.train.n))

    def _kl(self, smoothing: float, sparsity: float) -> Objective:
        engine = cast(ExactEngine, self.engine)
        likelihood = engine.objective(engine.kl(self.train.histogram(), smoothing))
        # With many more gates than shots, the model would otherwise learn single rows by heart.
        excess = min(2, max(1, len(engine.gates) / (2 * self.train.total)))
        return _penalised(likelihood, engine.gates, excess * sparsity / math.sqrt(self.train.total))

    def _validation_mmd2(self, sigmas: Sequence[float]) -> Score:
        engine, shots = self.engine, self.validation
        if isinstance(engine, ExactEngine):
            objective = engine.mmd_objective(shots, sigmas, np.random.default_rng(self.seed))
            return lambda angles: objective(angles)[0]
        most = MAX_CELLS // shots.n
        counts = (min(_CHECK_EFFORT * count, most) for count in (engine.masks, engine.samples))
        checker, seed = type(engine)(engine.gates, engine.device, *counts), self.seed
        return lambda at: checker.mmd_objective(shots, sigmas, np.random.default_rng(seed))(at)[0]


def _penalised(objective: Objective, gates: GateSet, strength: float) -> Objective:
    """The lasso (Tibshirani, JRSS B 1996) on gates of two or more qubits. An angle counts from the
    nearest multiple of pi / 2, where the gate only flips bits."""
    strengths = strength * (gates.weights > 1)

    def penalised(angles: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective(angles)
        offsets = angles - np.pi / 2 * np.rint(angles * (2 / np.pi))
        sizes = np.sqrt(offsets**2 + _ROUNDING**2)
        return loss + float(strengths @ (sizes - _ROUNDING)), gradient + strengths * offsets / sizes

    return penalised
