"""Persistent contrastive divergence (Tieleman, ICML 2008). Importing this module imports torch."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from bornbench.categorical import Categorical
from bornbench.data.bits import Bits
from bornbench.generators.rbm.machine import Machine, Noise
from bornbench.generators.torch_adam import TorchAdam

_PREFETCHED_CELLS = 2**17
_AVERAGED_SHARE = 0.1
_AVERAGING_INTERVAL = 8


class PersistentDivergence:
    """Trains a copy of `machine`, and holds in `machine` a running average of that copy."""

    def __init__(
        self,
        machine: Machine,
        data: Bits,
        rng: np.random.Generator,
        *,
        batch: int,
        sweeps: int = 1,
        weight_decay: float = 0.0,
    ) -> None:
        self._average, self._machine = machine.parameters, copy.deepcopy(machine)
        self._data, self._shots, self._rng = data, Categorical(data.counts), rng
        self._batch, self._sweeps, self._steps = batch, sweeps, 0
        self._chains = next(self._minibatches(1))
        parameters = self._machine.parameters
        # These turn a unit's chance of being on into the mean of H, negated for the data.
        signs = parameters.new_tensor([[-1.0]] * batch + [[1.0]] * batch)
        self._scales = signs * 2 * machine.halves
        self._shifts = signs * (1 - 3 * machine.halves)
        self._shrink = torch.zeros_like(parameters)
        self._shrink[:-1, :-1] = batch * weight_decay
        parameters.grad = self._gradient = torch.zeros_like(parameters)
        self._optimizer = TorchAdam([parameters], 0.999, 1e-4)

    def run(self, rates: Sequence[float]) -> None:
        """A step at each rate. No random number is kept for the next call, so none is saved."""
        machine, noise = self._machine, Noise(self._machine.device, self._rng)
        for rate, shots in zip(rates, self._minibatches(len(rates)), strict=True):
            layers = torch.cat([shots, self._chains])
            fields = layers.mm(machine.parameters)
            moved = machine.sweep(fields[self._batch :], noise)
            self._chains = machine.run(moved, self._sweeps - 1, noise)

            hidden = torch.addcmul(self._shifts, fields.sigmoid_(), self._scales, out=fields)
            torch.mul(machine.parameters, self._shrink, out=self._gradient).addmm_(layers.T, hidden)
            self._optimizer.step(rate)
            if self._steps % _AVERAGING_INTERVAL == 0:
                share = 1 / (1 + _AVERAGED_SHARE * self._steps / _AVERAGING_INTERVAL)
                self._average.lerp_(machine.parameters, share)
            self._steps += 1

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps, "arrays": [each.cpu().numpy() for each in self._tensors()]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._steps = state["steps"]
        self._optimizer.set_steps(self._steps)
        for tensor, array in zip(self._tensors(), state["arrays"], strict=True):
            tensor.copy_(torch.from_numpy(array))

    def _tensors(self) -> list[torch.Tensor]:
        return [self._machine.parameters, self._average, self._chains, *self._optimizer.squares]

    def _minibatches(self, count: int) -> Iterator[torch.Tensor]:
        at_once = max(1, _PREFETCHED_CELLS // (self._batch * self._data.n))
        for start in range(0, count, at_once):
            drawn = self._shots.draw(self._batch * min(at_once, count - start), self._rng)
            yield from self._machine.layer(self._data.rows.take(drawn, axis=0)).split(self._batch)
