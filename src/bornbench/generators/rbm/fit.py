"""An RBM's training run and its early stopping. Importing this module imports torch."""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING

import numpy as np
import torch

from bornbench import progress
from bornbench.data.bits import Bits
from bornbench.errors import InputError
from bornbench.generators.rbm import chains
from bornbench.generators.rbm.descent import PersistentDivergence
from bornbench.generators.rbm.machine import Machine

if TYPE_CHECKING:
    from bornbench.generators.rbm import RbmTraining

CHECKS = 20
EXACT_CHECK_BITS = 20
_AVERAGED_SHARE = 0.1
_AVERAGING_INTERVAL = 8
_CHECKED_SHOTS = 10_000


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
    live = _clone(machine)
    descent = PersistentDivergence(
        live, train, rng, batch=settings.batch, sweeps=settings.sweeps, weight_decay=weight_decay
    )
    parts = _at_most(train, rng), _at_most(validation, rng)
    curves: dict[str, list[float]] = {"loss": [], "validation_loss": []}
    best, best_error = np.full(len(parts[1].rows), np.inf), 0.0
    kept_step, kept, misses, done = 0, machine.parameters.clone(), 0, 0
    for check in np.unique(np.linspace(0, steps, CHECKS + 1).round()).astype(int).tolist():
        for step in range(done, check):
            descent.step(lr * (1 - step / steps) ** 2)
            if step % _AVERAGING_INTERVAL == 0:
                share = 1 / (1 + _AVERAGED_SHARE * step / _AVERAGING_INTERVAL)
                machine.parameters.lerp_(live.parameters, share)
        done = check
        log_z, error = _log_z(machine, rng)
        if not math.isfinite(log_z):
            raise InputError(f"Training diverged by step {check}. Lower train.lr from {lr:g}.")
        losses = [log_z - machine.log_weight(part.rows) for part in parts]
        for curve, values, part in zip(curves.values(), losses, parts, strict=True):
            curve.append(float(np.average(values, weights=part.counts)))
        progress.report(check, steps, **{name: at[-1] for name, at in curves.items()})

        if curves["validation_loss"][-1] <= min(curves["validation_loss"]):
            best, best_error = losses[1], error
        if _within_error(losses[1] - best, parts[1], math.hypot(error, best_error)):
            kept_step, kept, misses = check, machine.parameters.clone(), 0
        elif (misses := misses + 1) >= settings.patience:
            break
    machine.parameters = kept
    return kept_step, curves


def _clone(machine: Machine) -> Machine:
    twin = copy.copy(machine)
    twin.parameters = machine.parameters.clone()
    return twin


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
