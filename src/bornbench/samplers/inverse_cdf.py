"""Exact independent draws from the table of every state's probability."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench.categorical import Categorical
from bornbench.mrf.enumeration import FreeStates, probabilities
from bornbench.mrf.model import MRF
from bornbench.samplers.base import Draw, Draws, Sampler


@dataclass(frozen=True, kw_only=True)
class InverseCdf(Sampler):
    """Exact draws from the table of all states. The arguments are `Sampler`'s."""

    independent: ClassVar[bool] = True

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        free = FreeStates(model)
        distribution = Categorical(probabilities(free.restricted))

        def draw(rng: np.random.Generator) -> Draws:
            indices = distribution.draw(self.chains * self.draws, rng)
            states = free.at(indices.reshape(self.chains, self.draws))
            return Draws(states, updates=indices.size * len(model.free_variables))

        return draw
