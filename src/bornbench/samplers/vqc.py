"""Shots from a variational circuit trained on the model: independent, but only approximate."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from bornbench.backends import Backend, CircuitUse, Native
from bornbench.circuits.ansatz import Ansatz, Clique
from bornbench.circuits.vqc import TrainedVqc, VqcTraining, train_vqc
from bornbench.mrf.model import MRF
from bornbench.progress import listening
from bornbench.samplers.base import Draw, Draws, Sampler

ASSUMED_TRAINING_SHOTS = 1000  # for each circuit, where training had exact probabilities


@dataclass(frozen=True, kw_only=True)
class Vqc(Sampler):
    """Shots from a variational circuit that is trained on the model. Training counts as set-up.

    Args:
        ansatz: The circuit's layers.
        backend: It both trains the circuit and takes the shots.
        train: The settings of training.
    """

    ansatz: Ansatz = field(default_factory=Clique)
    backend: Backend = field(default_factory=Native)
    train: VqcTraining = field(default_factory=VqcTraining)

    independent: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_variables(1)
        self.backend.require_shots(self.chains * self.draws)

    def require_variables(self, n: int) -> None:
        self.train.on(self.backend, n)

    def fit(self, model: MRF, rng: np.random.Generator) -> TrainedVqc:
        seed, shots = int(rng.integers(2**62)), self.chains * self.draws
        return train_vqc(model, self.ansatz, self.train, self.backend, seed, afterwards={shots: 1})

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        trained = self.fit(model, rng)
        shoot, metrics = self.backend.prepare(trained.circuit), trained.metrics
        uses = circuit_uses(trained, self.chains * self.draws)

        def draw(rng: np.random.Generator) -> Draws:
            states = shoot(self.chains * self.draws, rng).reshape(self.chains, self.draws, model.n)
            updates = self.chains * self.draws * len(model.free_variables)
            return Draws(states, updates, metrics, uses)

        return draw

    def warm_up(self) -> None:
        brief = VqcTraining(steps=1, restarts=1)
        with listening(None):  # its curve is no part of the run's
            Sampler.warm_up(replace(self, ansatz=Clique(), backend=Native(), train=brief))
        self.backend.warm_up()


def circuit_uses(trained: TrainedVqc, shots: int) -> list[CircuitUse]:
    """So many shots of a circuit, and its training as a device would do it, by parameter shift."""
    circuit, bindings = trained.circuit, trained.gradients * (2 * trained.layers.n_params + 1)
    each = trained.settings.shots or ASSUMED_TRAINING_SHOTS
    return [CircuitUse(circuit, shots), CircuitUse(circuit, bindings * each, bindings, "setup")]
