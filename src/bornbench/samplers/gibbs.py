"""Random-scan single-site Gibbs sampling."""

from dataclasses import dataclass

import numpy as np

from bornbench.mrf.model import MRF
from bornbench.samplers.base import Draw, MarkovChain
from bornbench.samplers.blocks import random_scan


@dataclass(frozen=True, kw_only=True)
class Gibbs(MarkovChain):
    """A step redraws one free variable, chosen uniformly, from its conditional.

    The Gibbs sampler of Geman and Geman (1984). The arguments are `MarkovChain`'s.
    """

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        return random_scan(self, model)

    def random_scan_blocks(self, model: MRF) -> list[list[int]]:
        return model.free_variables[:, None].tolist()
