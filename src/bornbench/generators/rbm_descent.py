"""Persistent contrastive divergence with RMSprop. Importing this module imports torch."""

import numpy as np
import torch

from bornbench.categorical import Categorical
from bornbench.data.bits import Bits
from bornbench.generators.rbm_machine import Machine, Noise

_DECAY = 0.999
_EPSILON = 1e-8


class PersistentDivergence:
    """Each `step` moves `machine.parameters` in place, or those that the mask `free` marks."""

    def __init__(
        self,
        machine: Machine,
        data: Bits,
        rng: np.random.Generator,
        *,
        batch: int,
        sweeps: int = 1,
        weight_decay: float = 0.0,
        free: np.ndarray | None = None,
    ) -> None:
        self._machine, self._rows, self._rng = machine, data.rows, rng
        self._batch, self._sweeps, self._weight_decay = batch, sweeps, weight_decay
        self._shots, self._noise = Categorical(data.counts), Noise(machine.device, rng)
        self._free = None if free is None else machine.parameters.new_tensor(free)
        self._square = torch.zeros_like(machine.parameters)
        self._steps = 0
        self.chains = self._minibatch()

    def step(self, lr: float) -> None:
        machine, batch = self._machine, self._batch
        layers = torch.cat([self._minibatch(), self.chains])
        fields = layers @ machine.parameters
        moved = machine.sweep(fields[batch:], self._noise)
        self.chains = machine.run(moved, self._sweeps - 1, self._noise)

        hidden = fields.sigmoid_().sub_(0.5)
        hidden[:, -1] = 1
        hidden[batch:].neg_()
        ascent = layers.T @ hidden
        if self._weight_decay:
            ascent[:-1, :-1].sub_(machine.parameters[:-1, :-1], alpha=batch * self._weight_decay)
        if self._free is not None:
            ascent *= self._free
        self._rmsprop(ascent, lr)

    def _minibatch(self) -> torch.Tensor:
        return self._machine.layer(self._rows[self._shots.draw(self._batch, self._rng)])

    def _rmsprop(self, ascent: torch.Tensor, lr: float) -> None:
        """There is no momentum: the chains lag behind the model, and with it the two oscillate."""
        self._steps += 1
        self._square.mul_(_DECAY).addcmul_(ascent, ascent, value=1 - _DECAY)
        rate = lr * (1 - _DECAY**self._steps) ** 0.5
        self._machine.parameters.addcdiv_(ascent, (self._square + _EPSILON).sqrt_(), value=rate)
