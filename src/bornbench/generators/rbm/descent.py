"""Persistent contrastive divergence with RMSprop. Importing this module imports torch."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch

from bornbench.categorical import Categorical
from bornbench.data.bits import Bits
from bornbench.generators.rbm.machine import Machine, Noise
from bornbench.kernels.rmsprop import ascend

_DECAY = 0.999
_EPSILON = 1e-10
_PREFETCHED_CELLS = 2**17


class PersistentDivergence:
    """Each `step` moves `machine.parameters` in place."""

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
        self._machine, self._batch, self._sweeps = machine, batch, sweeps
        self._noise = Noise(machine.device, rng)
        self._minibatches = _minibatches(machine, data, batch, rng)
        self.chains = next(self._minibatches).clone()
        tensor = machine.parameters.new_tensor
        # These turn a unit's chance of being on into the mean of H, negated for the chains.
        signs = tensor([[1.0]] * batch + [[-1.0]] * batch)
        self._scales = signs * 2 * machine.halves
        self._shifts = signs * (1 - 3 * machine.halves)
        self._shrink = torch.zeros_like(machine.parameters)
        self._shrink[:-1, :-1] = -batch * weight_decay
        self._square = torch.zeros_like(machine.parameters)
        self._ascent = torch.zeros_like(machine.parameters)
        self._decay, self._epsilon = tensor(_DECAY), tensor(_EPSILON)
        self._steps = 0

    def step(self, lr: float) -> None:
        machine = self._machine
        layers = torch.cat([next(self._minibatches), self.chains])
        fields = layers.mm(machine.parameters)
        moved = machine.sweep(fields[self._batch :], self._noise)
        self.chains = machine.run(moved, self._sweeps - 1, self._noise)

        hidden = torch.addcmul(self._shifts, fields.sigmoid_(), self._scales, out=fields)
        self._steps += 1
        rate = lr * (1 - _DECAY**self._steps) ** 0.5
        (self._ascend_on_cpu if layers.is_cpu else self._ascend)(layers, hidden, rate)

    def _ascend(self, layers: torch.Tensor, hidden: torch.Tensor, rate: float) -> None:
        """There is no momentum: the chains lag behind the model, and with it the two oscillate."""
        ascent = torch.mul(self._machine.parameters, self._shrink, out=self._ascent)
        ascent.addmm_(layers.T, hidden)
        torch.addcmul(self._epsilon, self._square, self._decay, out=self._square)
        self._square.addcmul_(ascent, ascent, value=1 - _DECAY)
        self._machine.parameters.addcmul_(ascent, self._square.rsqrt(), value=rate)

    def _ascend_on_cpu(self, layers: torch.Tensor, hidden: torch.Tensor, rate: float) -> None:
        torch.mm(layers.T, hidden, out=self._ascent)
        ascend(*self._arrays, rate, _DECAY, _EPSILON)

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        tensors = self._machine.parameters, self._ascent, self._square, self._shrink
        return [tensor.numpy() for tensor in tensors]


def _minibatches(
    machine: Machine, data: Bits, batch: int, rng: np.random.Generator
) -> Iterator[torch.Tensor]:
    shots = Categorical(data.counts)
    count = batch * max(1, _PREFETCHED_CELLS // (batch * data.n))
    while True:
        yield from machine.layer(data.rows.take(shots.draw(count, rng), axis=0)).split(batch)
