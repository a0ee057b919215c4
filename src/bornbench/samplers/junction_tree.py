"""Exact independent draws, in memory set by the graph's width and not by the number of states."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench.mrf.exact import MAX_ENTRIES, Solution
from bornbench.mrf.model import MRF
from bornbench.samplers.base import Draw, Draws, Sampler


@dataclass(frozen=True, kw_only=True)
class JunctionTree(Sampler):
    """Exact draws, clique by clique, from a junction tree (Dawid 1992).

    The arguments are `Sampler`'s.
    """

    independent: ClassVar[bool] = True

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        solution = Solution(model, MAX_ENTRIES)  # `solve` would first list a small model's states
        solution.sample(0, rng)  # the tree is made only now, and that is set-up

        def draw(rng: np.random.Generator) -> Draws:
            states = solution.sample(self.chains * self.draws, rng)
            updates = len(states) * len(model.free_variables)
            return Draws(states.reshape(self.chains, self.draws, model.n), updates)

        return draw
