"""Systematic-scan Gibbs sampling."""

from dataclasses import dataclass

import numpy as np

from bornbench.metrics.spectral_gap import Transitions
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise import as_pairwise
from bornbench.mrf.pairwise_sweeps import MAX_FIELD, PairwiseSweeps, SweepCounts
from bornbench.mrf.starts import scattered_starts
from bornbench.samplers.base import Draw, Draws, MarkovChain
from bornbench.samplers.blocks import systematic_scan
from bornbench.samplers.transitions import gibbs_transitions


@dataclass(frozen=True, kw_only=True)
class SweepGibbs(MarkovChain):
    """One step redraws every free variable once, in index order.

    Binary pairwise models run on vector kernels, unless their couplings need float64.

    The Gibbs sampler of Geman and Geman (1984). The arguments are `MarkovChain`'s.
    """

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        pairwise = as_pairwise(model)
        sweeps = PairwiseSweeps.of(pairwise) if pairwise else None
        if sweeps is None or sweeps.reach.max() > MAX_FIELD:
            return systematic_scan(self, model)
        in_lockstep = sweeps.prefers_lockstep(self.chains, rng)
        schedule = SweepCounts(self.burn_in, self.draws, self.thin)
        updates = self.chains * self.steps_per_chain * len(model.free_variables)

        def draw(rng: np.random.Generator) -> Draws:
            starts = scattered_starts(model, self.chains, rng)
            if in_lockstep:
                return Draws(sweeps.lockstep(starts, schedule, rng), updates)
            return Draws(sweeps.follow_flips(starts, schedule, rng)[0], updates)

        return draw

    def transitions(self, model: MRF, rng: np.random.Generator) -> Transitions:
        return gibbs_transitions(model, [model.free_variables[:, None].tolist()])
