"""The MRF paper's faulty "tuned-block" procedure, kept to show where its figure comes from."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import ClassVar

import numpy as np

from bornbench.kernels.block_plans import Neighbours
from bornbench.metrics.autocorrelation import MIN_DRAWS, effective_sample_size
from bornbench.mrf.model import MRF
from bornbench.samplers.base import Draw, Draws
from bornbench.samplers.block_gibbs import BlockGibbs


@dataclass(frozen=True, kw_only=True)
class TwoBlocksAsPublished(BlockGibbs):
    """Steps alternate between the two largest cliques. No other variable ever moves.

    `tau_as_published` looks at each chain alone, as the paper does, and so cannot see that.
    """

    in_turn: ClassVar[bool] = True

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        scan = super().prepare(model, rng)

        def draw(rng: np.random.Generator) -> Draws:
            draws = scan(rng)
            if self.draws < MIN_DRAWS:
                return draws
            taus = [  # the paper takes a constant series for a perfect one
                self.draws / effective_sample_size(weights[None]) if np.ptp(weights) else 1.0
                for weights in np.count_nonzero(draws.states, axis=2)
            ]
            return replace(draws, metrics={"tau_as_published": fmean(taus)})

        return draw

    def _blocks(self, model: MRF, neighbours: Neighbours) -> tuple[np.ndarray, np.ndarray]:
        sizes, members = super()._blocks(model, neighbours)
        cliques = sorted(sorted(clique) for clique in np.split(members, sizes.cumsum()[:-1]))
        largest = sorted(cliques, key=len, reverse=True)[:2]
        return np.array([len(clique) for clique in largest]), np.concatenate(largest)
