"""Swendsen-Wang cluster sampling of Ising and Potts models."""

from dataclasses import dataclass

import numpy as np

from bornbench.kernels.clusters import new_forest, run_clusters
from bornbench.metrics.spectral_gap import Transitions
from bornbench.mrf.model import MRF
from bornbench.mrf.potts import potts_of
from bornbench.mrf.starts import scattered_starts
from bornbench.samplers.base import Draw, Draws, MarkovChain
from bornbench.samplers.cluster_transitions import cluster_transitions


@dataclass(frozen=True, kw_only=True)
class SwendsenWang(MarkovChain):
    """One step bonds satisfied pairs at random, and redraws each cluster as a whole.

    Swendsen and Wang (1987). Couplings may have either sign, and there may be fields and evidence,
    but clusters pay only without frustration. The arguments are `MarkovChain`'s.
    """

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        potts = potts_of(model)
        updates = self.chains * self.steps_per_chain * len(model.free_variables)

        def draw(rng: np.random.Generator) -> Draws:
            states = scattered_starts(model, self.chains, rng).astype(np.uint32)
            out = np.empty((self.chains, self.draws, model.n), model.state_dtype)
            forest = new_forest(potts)
            run_clusters(potts, forest, self.burn_in, self.thin, rng, states, out.view(np.uint8))
            return Draws(out, updates)

        return draw

    def transitions(self, model: MRF, rng: np.random.Generator) -> Transitions:
        return cluster_transitions(model)
