"""Maximum likelihood by Adam in torch, for candidates in turn that validation chooses among."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bornbench.categorical import Categorical
from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_at_least, require_positive
from bornbench.generators.tractable import at_most, mean_loss
from bornbench.training import Trainer

if TYPE_CHECKING:
    from torch import Tensor

MAX_BITS, MAX_NUMBERS = 4096, 2**28
CHECKS = 10
_CHECKED_ROWS = 4096
_WARM_UP = 0.03

# A candidate's best `parameters`, their validation `loss` and `step`, and its `settings`.
Fit = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class LikelihoodTraining:
    """The `train` keys of `autoregressive` and `mps`. Each has its own default for a None.

    Args:
        steps: Updates of each candidate.
        lr: The highest learning rate, which falls linearly to 0.
        batch: The shots of a step.
    """

    steps: int | None = None
    lr: float | None = None
    batch: int = 256

    def __post_init__(self) -> None:
        require_at_least(0, steps=self.steps or 0)
        require_at_least(1, batch=self.batch)
        require_positive(lr=1 if self.lr is None else self.lr)

    def filled(self, *, steps: int, lr: float) -> LikelihoodTraining:
        """With a model's defaults in place of each None."""
        return replace(self, steps=steps if self.steps is None else self.steps, lr=self.lr or lr)


@dataclass(frozen=True)
class Candidate:
    """One network to train.

    Args:
        start: Its first parameters.
        log_probability: Of each row, from the parameters and the rows as floats.
        settings: What sets it apart from the others, as numbers and arrays.
        adjust: Changes the parameters' `grad` before each step.
        blocks: What is trained, as pairs of an array's place in `start` and an index into it. The
            two functions get a tensor for each, and all else is 0. By default, every whole array.
    """

    start: Sequence[np.ndarray]
    log_probability: Callable[[list[Tensor], Tensor], Tensor]
    settings: dict[str, Any]
    adjust: Callable[[list[Tensor]], None] | None = None
    blocks: Sequence[tuple[int, Any]] = ()


Proposer = Callable[[list[Fit], np.random.Generator], Candidate | None]


class _CandidateLearner:
    """The finished fits, and the candidate under way with its optimiser."""

    def __init__(self, propose: Proposer, seed: int, device: str) -> None:
        self._propose, self._seed, self._device = propose, seed, device
        self.fits: list[Fit] = []
        self.begin()

    def begin(self) -> None:
        import torch

        from bornbench.generators.torch_adam import TorchAdam

        # From its own stream, so that a resumed run can make it again.
        rng = np.random.default_rng([self._seed, len(self.fits)])
        self.candidate = self._propose(self.fits, rng)
        start, blocks = (
            (self.candidate.start, self.candidate.blocks) if self.candidate else ((), ())
        )
        self._shapes = [each.shape for each in start]
        self._blocks = blocks or [(k, ...) for k in range(len(start))]
        self.parameters = [
            torch.tensor(each, dtype=torch.float32, device=self._device, requires_grad=True)
            for each in self._cut(start)
        ]
        self.adam = TorchAdam(self.parameters, 0.99, 1e-8, momentum=0.9)

    def logs(self, rows: np.ndarray) -> Tensor:
        import torch

        assert self.candidate
        values = torch.from_numpy(rows.astype(np.float32)).to(self._device)
        return self.candidate.log_probability(self.parameters, values)

    def step(self, rows: np.ndarray, lr: float) -> None:
        for each in self.parameters:
            each.grad = None
        (-self.logs(rows).mean()).backward()
        if self.candidate and self.candidate.adjust:
            self.candidate.adjust(self.parameters)
        self.adam.step(lr)

    def loss(self, shots: Bits) -> float:
        import torch

        with torch.no_grad():
            return mean_loss(self.logs(shots.rows).cpu().numpy(), shots)

    def whole(self, tensors: list[Tensor]) -> list[np.ndarray]:
        """Arrays like the candidate's `start`, from a tensor for each block."""
        arrays = [np.zeros(shape, np.float32) for shape in self._shapes]
        for (k, index), tensor in zip(self._blocks, tensors, strict=True):
            arrays[k][index] = tensor.detach().cpu().numpy()
        return arrays

    def state_dict(self) -> dict[str, Any]:
        arrays = [array for tensors in self._tensors() for array in self.whole(tensors)]
        steps = [np.array(each.item(), np.float32) for each in self.adam.steps[: len(self._shapes)]]
        return {"fits": self.fits, "arrays": arrays + steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.fits = state["fits"]
        self.begin()
        if self.candidate:
            arrays, count = state["arrays"], len(self._shapes)
            for group, tensors in enumerate(self._tensors()):
                for tensor, array in zip(tensors, self._cut(arrays[group * count :]), strict=True):
                    tensor.detach().copy_(tensor.new_tensor(array))
            self.adam.set_steps(int(arrays[-1]))

    def _cut(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [arrays[k][index] for k, index in self._blocks]

    def _tensors(self) -> list[list[Tensor]]:
        return [self.parameters, self.adam.means, self.adam.squares]


def fit_in_turn(
    propose: Proposer,
    train: Bits,
    validation: Bits,
    rng: np.random.Generator,
    *,
    most: int,
    settings: LikelihoodTraining,
    device: str,
) -> tuple[list[Fit], dict[str, list[float]]]:
    """Train candidates one after another, and keep each where it was best on validation.

    Args:
        propose: Gives the next candidate from the fits so far, or None to end.
        train: The shots to learn.
        validation: Checked at each candidate's start, and `CHECKS` more times.
        rng: The source of all randomness.
        most: The most candidates.
        settings: With no None.
        device: `cpu` or `cuda`.

    Returns:
        The fits, and the curves of the training and validation losses in nats.
    """
    steps, lr, batch = settings.steps, settings.lr, settings.batch
    assert steps is not None and lr is not None
    learner, shots = (
        _CandidateLearner(propose, int(rng.integers(2**63)), device),
        Categorical(train.counts),
    )
    seen, held = at_most(train, _CHECKED_ROWS // 4, rng), at_most(validation, _CHECKED_ROWS, rng)
    ends = np.unique(np.linspace(0, steps, CHECKS + 1).astype(int)).tolist()
    with Trainer("likelihood", most * (steps + 1), rng) as trainer:
        for block in trainer.steps(most * len(ends), learner):
            if learner.candidate is None:
                break
            index, check = divmod(block, len(ends))
            for step in range(ends[max(0, check - 1)], end := ends[check]):
                rate = lr * min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
                learner.step(train.rows[shots.draw(batch, rng)], rate)
            if not math.isfinite(loss := learner.loss(held)):
                raise InputError(f"Training diverged by step {end}. Lower train.lr from {lr:g}.")
            reached = index * (steps + 1) + end + 1
            trainer.report(reached, loss=learner.loss(seen), validation_loss=loss)
            trainer.keep(loss, parameters=learner.whole(learner.parameters), step=end)
            if end == steps:
                learner.fits.append(trainer.best | {"settings": learner.candidate.settings})
                trainer.best = {"loss": math.inf}
                learner.begin()
    return learner.fits, trainer.curves


def best_fit(fits: list[Fit]) -> Fit:
    """The first with the least validation loss."""
    return min(fits, key=lambda fit: fit["loss"])


def require_size(bits: int, numbers: int, keys: str) -> None:
    """Refuse a training that would hold too many `numbers`, and name the `keys` to lower."""
    if bits > MAX_BITS:
        raise InputError(f"This model takes up to {MAX_BITS:,} bits, not {bits:,}. Keep fewer.")
    if numbers > MAX_NUMBERS:
        raise InputError(
            f"Training would hold {numbers:,} numbers, and the limit is {MAX_NUMBERS:,}. "
            f"Lower {keys}."
        )
