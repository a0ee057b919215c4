"""An RBM's training run and its early stopping. Importing this module imports torch."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from bornbench.data.bits import Bits
from bornbench.errors import InputError
from bornbench.generators.rbm import chains
from bornbench.generators.rbm.descent import PersistentDivergence
from bornbench.generators.rbm.machine import Machine
from bornbench.training import Trainer

if TYPE_CHECKING:
    from bornbench.generators.rbm import RbmTraining

CHECKS = 20
EXACT_CHECK_BITS = 20
_CHECKED_SHOTS = 10_000
# Checkpoints are saved between blocks of steps.
_BLOCK_STEPS, _BLOCK_PRODUCTS = 1024, 2**32


@dataclass
class _EarlyStopping:
    """A descent, with the parameters to keep, their step, and the failed checks since."""

    descent: PersistentDivergence
    kept: np.ndarray
    step: int = 0
    misses: int = 0

    def state_dict(self) -> dict[str, Any]:
        return vars(self) | {"descent": self.descent.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.descent.load_state_dict(state["descent"])
        self.kept, self.step, self.misses = state["kept"], state["step"], state["misses"]


def fit(
    machine: Machine,
    train: Bits,
    validation: Bits,
    settings: RbmTraining,
    rng: np.random.Generator,
) -> tuple[int, dict[str, list[float]]]:
    """Train `machine` in place.

    It ends as the latest running average whose validation loss was within one standard error of
    the best. Returns that average's step, and the losses in nats at each check.
    """
    steps = settings.steps_for(train)
    lr, weight_decay = settings.rates(train)
    descent = PersistentDivergence(
        machine, train, rng, batch=settings.batch, sweeps=settings.sweeps, weight_decay=weight_decay
    )
    learner = _EarlyStopping(descent, machine.to_numpy())
    parts = _at_most(train, rng), _at_most(validation, rng)

    def check(step: int) -> None:
        log_z, error = _log_z(machine, rng)
        if not math.isfinite(log_z):
            raise InputError(f"Training diverged by step {step}. Lower train.lr from {lr:g}.")
        losses = [log_z - machine.log_weight(part.rows) for part in parts]
        means = [np.average(a, weights=b.counts) for a, b in zip(losses, parts, strict=True)]
        trainer.report(step, loss=means[0], validation_loss=means[1])
        trainer.keep(means[1], losses=losses[1], error=error)
        best = trainer.best
        learner.misses += 1
        if _within_error(losses[1] - best["losses"], parts[1], math.hypot(error, best["error"])):
            learner.kept, learner.step, learner.misses = machine.to_numpy(), step, 0

    checks = set(np.linspace(0, steps, CHECKS + 1).round().astype(int).tolist())
    products = machine.parameters.numel() * settings.batch * settings.sweeps
    block = max(1, min(_BLOCK_STEPS, _BLOCK_PRODUCTS // products))
    ends = [0, *sorted(checks.union(range(0, steps, block)))]
    with Trainer("rbm", steps, rng) as trainer:
        for at in trainer.steps(len(ends) - 1, learner):
            start, end = ends[at : at + 2]
            descent.run([lr * (1 - step / steps) ** 2 for step in range(start, end)])
            if end in checks:
                check(end)
            if learner.misses >= settings.patience:
                break
    machine.parameters.copy_(torch.from_numpy(learner.kept))
    return learner.step, trainer.curves


def _at_most(bits: Bits, rng: np.random.Generator) -> Bits:
    if len(bits.rows) < 2 * _CHECKED_SHOTS:
        return bits
    return Bits.of(bits.rows, rng.multinomial(_CHECKED_SHOTS, bits.counts / bits.total))


def _log_z(machine: Machine, rng: np.random.Generator) -> tuple[float, float]:
    if machine.n > EXACT_CHECK_BITS:
        return chains.log_z(machine, rng)
    return float(machine.all_log_weights(torch.float32).logsumexp(0)), 0.0


def _within_error(excess: np.ndarray, shots: Bits, shared_error: float) -> bool:
    mean = np.average(excess, weights=shots.counts)
    variance = np.average((excess - mean) ** 2, weights=shots.counts) / shots.total
    return bool(mean <= math.sqrt(variance + shared_error**2))
