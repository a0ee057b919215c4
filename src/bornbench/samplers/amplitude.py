"""Shots from a circuit that encodes the whole distribution in its amplitudes."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from bornbench.backends import Backend, Native
from bornbench.circuits.state_preparation import prepare_state, require_binary
from bornbench.mrf.enumeration import probabilities
from bornbench.mrf.model import MRF
from bornbench.samplers.base import Draw, Draws, Sampler


@dataclass(frozen=True, kw_only=True)
class Amplitude(Sampler):
    backend: Backend = field(default_factory=Native)

    independent: ClassVar[bool] = True

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        require_binary(model)
        self.backend.require_qubits(model.n)
        circuit = prepare_state(probabilities(model))
        shoot = self.backend.prepare(circuit)

        def draw(rng: np.random.Generator) -> Draws:
            states = shoot(self.chains * self.draws, rng).reshape(self.chains, self.draws, model.n)
            return Draws(states, updates=states.size, metrics={"cx_count": circuit.cx_count})

        return draw

    def warm_up(self) -> None:
        """The back end warms itself: a circuit sent to it just for that might be paid for."""
        Sampler.warm_up(replace(self, backend=Native()))
        self.backend.warm_up()
