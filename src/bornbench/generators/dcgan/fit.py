"""The DCGAN's training. Importing this module imports torch.

The loss is the relativistic logistic one (Jolicoeur-Martineau, arXiv:1807.00734), with the R1
penalty (Mescheder, Geiger and Nowozin, arXiv:1801.04406).
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from bornbench.errors import InputError
from bornbench.generators.dcgan.networks import LATENT, flatten, squashed, torch_seeded, unflatten
from bornbench.generators.torch_adam import TorchAdam
from bornbench.training import Report, Trainer

if TYPE_CHECKING:
    from bornbench.generators.dcgan import DcganTraining

_CURVES = "generator_loss", "discriminator_loss"
_CURVE_POINTS = 200
_AVERAGED_SHARE = 0.05
_FALLING_SHARE = 0.5
_PENALTY_EVERY = 4
_CHECKS = 10
_LEAST_STEPS_A_CHECK = 100  # a check costs as much as several steps


class GanLearner:
    """Both networks in training on `fields`, which are standardised, with NaN where masked.

    `average` is the generator with a moving average of its weights. `span` is the range of its
    values. A step's random numbers follow from the seed and the step's number.
    """

    def __init__(
        self,
        generator: nn.Module,
        discriminator: nn.Module,
        fields: np.ndarray,
        span: tuple[float, float],
        train: DcganTraining,
        *,
        device: str,
        rng: np.random.Generator,
    ) -> None:
        self._networks = generator.to(device), discriminator.to(device)
        self._optimizers = [TorchAdam(each.parameters(), 0.99, 1e-9) for each in self._networks]
        self._span, self._train, self._device = span, train, device
        self._put = partial(torch.tensor, dtype=torch.float32, device=device)
        self._fields = self._put(np.nan_to_num(fields))[:, None]
        self._seen = self._put(~np.isnan(fields))[:, None]
        self._seed, self._steps = int(rng.integers(2**63)), 0
        self.average = copy.deepcopy(generator)
        self.losses = self._put([0.0, 0.0])  # summed until the caller clears them

    @torch.enable_grad()
    def step(self, lr: float) -> None:
        """Both networks step at once, so they share one forward pass."""
        self._steps += 1
        (generator, discriminator), train = self._networks, self._train
        rng = np.random.default_rng([self._seed, self._steps])
        picks = np.resize(rng.permutation(len(self._fields)), train.batch)
        reach = [math.ceil(side * train.shift) for side in self._fields.shape[2:]]
        down, across = (int(rng.integers(2 * most + 1)) - most for most in reach)
        latents = self._put(rng.standard_normal((train.batch, LATENT), np.float32))
        penalised = train.r1 > 0 and self._steps % _PENALTY_EVERY == 1

        def score(fields: Tensor) -> Tensor:
            """Shifted fields are padded with the mean, as the flow need not be periodic."""
            return discriminator(pad(fields, (-across, across, -down, down))).flatten()

        with torch_seeded(rng, self._device):
            real = self._fields[picks].requires_grad_(penalised)
            # A fake takes the mask of its real partner, or gaps would give it away.
            fake = squashed(generator(latents), *self._span) * self._seen[picks]
            real_scores = score(real)
            lead = real_scores - score(fake)
        losses = [softplus(lead).mean(), softplus(-lead).mean()]
        self.losses += torch.stack(losses).detach()
        if penalised:
            (gradient,) = torch.autograd.grad(real_scores.sum(), real, create_graph=True)
            losses[1] += _PENALTY_EVERY * train.r1 / (2 * train.batch) * gradient.square().sum()
        for network, loss in zip(self._networks, losses, strict=True):
            network.zero_grad()
            trained = [each for each in network.parameters() if each.requires_grad]
            loss.backward(inputs=trained, retain_graph=network is generator)

        with torch.no_grad():
            for optimizer, rate in zip(self._optimizers, (lr, lr * train.lr_ratio), strict=True):
                optimizer.step(rate)
            for mean, newest in zip(self.average.parameters(), generator.parameters(), strict=True):
                mean.lerp_(newest, min(1, 1 / (_AVERAGED_SHARE * self._steps)))
            for kept, buffer in zip(self.average.buffers(), generator.buffers(), strict=True):
                kept.copy_(buffer)

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps, "vectors": list(map(flatten, self._tensors()))}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._steps = state["steps"]
        for optimizer in self._optimizers:
            optimizer.set_steps(self._steps)
        for vector, tensors in zip(state["vectors"], self._tensors(), strict=True):
            unflatten(vector, tensors)

    def _tensors(self) -> list[Iterable[Tensor]]:
        *own, average = (each.state_dict().values() for each in (*self._networks, self.average))
        return [*own, *(each.squares for each in self._optimizers), average, [self.losses]]


def fit(
    learner: GanLearner, steps: int, lr: float, anchor_error: Callable[[], float]
) -> dict[str, list[float]]:
    """Train to the last step, and return the curves.

    The losses do not tell good fields from bad, so `anchor_error` scores the averaged generator.
    """
    every = -(-steps // _CURVE_POINTS)
    checks = min(_CHECKS, steps // _LEAST_STEPS_A_CHECK)

    def ends_a_point(step: int) -> bool:
        return step % every == 0 or step == steps

    def is_checked(step: int) -> bool:
        return step * checks % steps < checks

    def upgrade(saved: Mapping[str, np.ndarray]) -> tuple[list[Report], list[dict[str, Any]]]:
        done, numbers = int(saved["step"]), range(1, steps + 1)
        points = (dict(zip(_CURVES, point, strict=True)) for point in saved["points"].tolist())
        errors = ({"anchor_error": float(error)} for error in saved.get("errors", ()))
        reports = [
            *zip(filter(ends_a_point, numbers), points, strict=False),
            *zip(filter(is_checked, numbers), errors, strict=False),
        ]
        state = {"steps": done, "vectors": [saved[f"state_{index}"] for index in range(6)]}
        return sorted(reports, key=lambda report: report[0]), [{"done": done, "learner": state}]

    with Trainer("dcgan", steps, upgrade=upgrade) as trainer:
        for done in trainer.steps(steps, learner):
            learner.step(lr * min(1, (1 - done / steps) / _FALLING_SHARE))
            if ends_a_point(step := done + 1):
                losses = (learner.losses / (step % every or every)).tolist()
                if not np.isfinite(losses).all():
                    raise InputError(
                        f"The DCGAN diverged by step {step:,}. Lower train.lr from {lr}."
                    )
                learner.losses.zero_()
                trainer.report(step, **dict(zip(_CURVES, losses, strict=True)))
            if is_checked(step):
                trainer.report(step, anchor_error=anchor_error())
    return trainer.curves
