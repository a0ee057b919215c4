"""The DCGAN's training. Importing this module imports torch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from bornbench import progress
from bornbench.checkpoint import Checkpoint
from bornbench.errors import InputError
from bornbench.generators.dcgan.networks import LATENT, DiscriminatorNetwork, GeneratorNetwork
from bornbench.generators.dcgan_gradients import Autograd, Batch, WrittenOut
from bornbench.kernels.rmsprop import blend, descend

if TYPE_CHECKING:
    from bornbench.generators.dcgan import DcganTraining

_CURVES = "generator_loss", "discriminator_loss"
_CURVE_POINTS = 200
_SQUARE_DECAY = 0.99
_LEAST_SQUARE = 1e-18
_AVERAGED_SHARE = 0.05
_FALLING_SHARE = 0.5
_PENALTY_EVERY = 4
_CHECKS = 10
_LEAST_STEPS_A_CHECK = 100  # a check costs as much as several steps


class Contest:
    """Both networks in training on `fields`, which are standardised, with NaN where masked.

    A step's random numbers follow from the seed and its number, so `state` is all that resuming
    needs. They are written into fixed tensors, so a GPU can replay the step as one graph.
    """

    def __init__(
        self,
        generator: GeneratorNetwork,
        discriminator: DiscriminatorNetwork,
        fields: np.ndarray,
        span: tuple[float, float],
        train: DcganTraining,
        *,
        device: str,
        rng: np.random.Generator,
    ) -> None:
        def put(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        networks = generator, discriminator
        batch, self._paces = train.batch, (1, train.lr_ratio)
        self._batch, self._r1 = batch, train.r1
        self._fields = put(np.nan_to_num(fields))[:, None]
        self._seen = put(~np.isnan(fields))[:, None]
        self._weights = [put(network.start(rng)) for network in networks]
        self._squares = [torch.zeros_like(weights) for weights in self._weights]
        self.average = self._weights[0].clone()
        self.losses = put(np.zeros(len(_CURVES)))  # summed until the caller clears them
        self.state = [*self._weights, *self._squares, self.average, self.losses]

        self._seed = int(rng.integers(2**63))
        self._shape = fields.shape[1:]
        self._reach = [math.ceil(side * train.shift) for side in self._shape]
        self._latents, self._rates = put(np.zeros((batch, LATENT))), put(np.zeros(2))
        self._indices = put(np.zeros(batch + sum(self._shape))).long()
        method = WrittenOut if device == "cpu" else Autograd
        self._differentiate = method(networks, self._weights, span, self._reach)
        self._moves: dict[bool, Callable[[], None]] = {
            False: lambda: self._move(penalised=False),
            True: lambda: self._move(penalised=True),
        }
        if device == "cuda":
            self._moves = {key: self._recorded(move) for key, move in self._moves.items()}

    def step(self, number: int, steps: int, lr: float) -> None:
        """`number` counts from 1."""
        rng = np.random.default_rng([self._seed, number])
        count, batch = len(self._fields), self._batch
        indices = [np.resize(rng.permutation(count), batch)]
        for side, reach in zip(self._shape, self._reach, strict=True):
            indices.append(np.arange(side) + rng.integers(2 * reach + 1))
        left = 1 - (number - 1) / steps
        rate = lr * min(1, left / _FALLING_SHARE) * (1 - _SQUARE_DECAY**number) ** 0.5
        rates = [rate, min(1, 1 / (_AVERAGED_SHARE * number))]
        self._indices.copy_(torch.from_numpy(np.concatenate(indices)))
        self._latents.copy_(torch.from_numpy(rng.standard_normal((batch, LATENT), np.float32)))
        self._rates.copy_(torch.from_numpy(np.array(rates)))
        self._moves[self._r1 > 0 and number % _PENALTY_EVERY == 1]()

    def _move(self, penalised: bool) -> None:
        picks, rows, columns = self._indices.split([self._batch, *self._shape])
        batch = Batch(self._fields, self._seen, picks, self._latents, rows, columns)
        losses, gradients = self._differentiate(batch, penalised * _PENALTY_EVERY * self._r1)
        self.losses += losses
        (self._descend_on_cpu if losses.is_cpu else self._descend)(gradients)

    def _descend(self, gradients: Sequence[Tensor]) -> None:
        """Adam without momentum, which would make the two networks circle each other."""
        rate, newest_share = self._rates
        for weights, squares, gradient, pace in zip(
            self._weights, self._squares, gradients, self._paces, strict=True
        ):
            squares.mul_(_SQUARE_DECAY)
            squares.addcmul_(gradient, gradient, value=1 - _SQUARE_DECAY).clamp_(min=_LEAST_SQUARE)
            weights.addcmul_(gradient, squares.rsqrt().mul_(-rate), value=pace)
        self.average.lerp_(self._weights[0], newest_share)

    def _descend_on_cpu(self, gradients: Sequence[Tensor]) -> None:
        rate, newest_share = self._rates.tolist()
        for at, pace in enumerate(self._paces):
            arrays = (each[at].numpy() for each in (self._weights, gradients, self._squares))
            descend(*arrays, rate * pace, _SQUARE_DECAY, _LEAST_SQUARE)
        blend(self.average.numpy(), self._weights[0].numpy(), newest_share)

    def _recorded(self, move: Callable[[], None]) -> Callable[[], None]:
        """A step is hundreds of tiny kernels, which take longer to launch than to run."""
        before = [tensor.clone() for tensor in self.state]
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):  # lets the libraries set themselves up outside the recording
                move()
        with torch.cuda.graph(graph, stream=stream):
            move()
        for tensor, saved in zip(self.state, before, strict=True):
            tensor.copy_(saved)
        return graph.replay


def fit(
    contest: Contest, steps: int, lr: float, anchor_error: Callable[[np.ndarray], float]
) -> dict[str, list[float]]:
    """Train to the last step, from a checkpoint if there is one. Returns the curves.

    The losses do not tell good fields from bad, so `anchor_error` judges the averaged weights.
    """
    checkpoint = Checkpoint("dcgan")
    done, points, errors = 0, [], []
    if saved := checkpoint.load():
        done, points = int(saved["step"]), saved["points"].tolist()
        errors = list(saved.get("errors", ()))
        for index, tensor in enumerate(contest.state):
            tensor.copy_(torch.from_numpy(saved[f"state_{index}"]))

    every = -(-steps // _CURVE_POINTS)
    checks = min(_CHECKS, steps // _LEAST_STEPS_A_CHECK)
    for step in range(done + 1, steps + 1):
        contest.step(step, steps, lr)
        if step % every == 0 or step == steps:
            losses = (contest.losses / (step % every or every)).tolist()
            if not np.isfinite(losses).all():
                raise InputError(f"The DCGAN diverged by step {step:,}. Lower train.lr from {lr}.")
            contest.losses.zero_()
            points.append(losses)
            progress.report(step, steps, **dict(zip(_CURVES, losses, strict=True)))
        if step * checks % steps < checks:
            errors.append(anchor_error(contest.average.cpu().numpy()))
            progress.report(step, steps, anchor_error=errors[-1])
        if checkpoint.due():
            state = {f"state_{i}": tensor.cpu().numpy() for i, tensor in enumerate(contest.state)}
            checkpoint.save(step=step, points=points, errors=errors, **state)
    curves = {name: [point[column] for point in points] for column, name in enumerate(_CURVES)}
    return curves | {"anchor_error": errors} if errors else curves
