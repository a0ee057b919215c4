"""Parallel tempering of a model on a given ladder of inverse temperatures."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bornbench.kernels.tempering import LANES, Ladder, temper_factors, temper_pairwise
from bornbench.kernels.vectors import aligned_zeros
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise import as_pairwise
from bornbench.mrf.pairwise_sweeps import MAX_LOCKSTEP_FIELD, PairwiseSweeps, SweepCounts, new_noise
from bornbench.mrf.starts import scattered_starts

# Fills the draws from the starts, and adds each pair's swap probabilities to the last array.
_Run = Callable[[np.ndarray, np.random.Generator, np.ndarray, np.ndarray], None]


@dataclass(frozen=True, eq=False)
class Tempering:
    """`betas` fall from 1. Neighbours are offered a swap after every `swap_interval` sweeps."""

    betas: np.ndarray
    chains: int
    schedule: SweepCounts
    swap_interval: int = 1

    @property
    def replicas(self) -> int:
        return len(self.betas)

    def prepare(self, model: MRF) -> Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]:
        """A function for the draws at beta = 1, and each pair's summed chances of a swap."""
        run = self._in_lanes(model) or self._from_factors(model)

        def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            out = np.empty((self.chains, self.schedule.draws, model.n), model.state_dtype)
            acceptance = np.zeros(self.replicas - 1)
            run(scattered_starts(model, self.chains, rng), rng, out, acceptance)
            return out, acceptance

        return draw

    def _ladder(self, chains: int, width: int, acceptance: np.ndarray) -> Ladder:
        holders = np.arange(chains * self.replicas).reshape(chains, -1)
        schedule = self.swap_interval, self.schedule.burn_in, self.schedule.thin
        return Ladder(self.betas, *schedule, holders, np.empty(width), acceptance)

    def _from_factors(self, model: MRF) -> _Run:
        graph, free = incidence_of(model), model.free_variables.astype(np.uint32)

        def run(
            starts: np.ndarray, rng: np.random.Generator, out: np.ndarray, acceptance: np.ndarray
        ) -> None:
            entries = np.empty((self.replicas, model.n_factors), np.uint32)
            weights = np.empty(model.cardinalities.max())
            for start, draws in zip(starts, out.view(np.uint8), strict=True):
                ladder = self._ladder(1, self.replicas, acceptance)
                states = np.tile(start.astype(np.uint32), (self.replicas, 1))
                temper_factors(graph, free, ladder, rng, states, entries, weights, draws)

        return run

    def _in_lanes(self, model: MRF) -> _Run | None:
        """The vector kernel, if the model is binary, pairwise and within reach of float32."""
        pairwise = as_pairwise(model)
        if pairwise is None:
            return None
        # A fixed variable's field must win on the hottest rung too.
        sweeps = PairwiseSweeps.of(pairwise)
        fixed = np.isinf(pairwise.fields)
        fields = np.where(fixed, sweeps.fields / self.betas[-1], pairwise.fields)
        if sweeps.reach.max() > MAX_LOCKSTEP_FIELD or np.abs(fields).max() > 1e6:
            return None
        arrays = fields, sweeps.offsets.astype(np.int64), sweeps.neighbours, sweeps.weights
        batch = max(1, LANES // self.replicas)
        width = -(-batch * self.replicas // LANES) * LANES

        def run(
            starts: np.ndarray, rng: np.random.Generator, out: np.ndarray, acceptance: np.ndarray
        ) -> None:
            streams, noise = new_noise(rng)
            values = aligned_zeros(model.n * width, np.float32).reshape(model.n, width)
            for first in range(0, self.chains, batch):
                group, draws = starts[first : first + batch], out[first : first + batch]
                values[:, : len(group) * self.replicas] = group.T.repeat(self.replicas, axis=1)
                ladder = self._ladder(len(group), width, acceptance)
                betas = np.resize(self.betas, width).astype(np.float32)
                temper_pairwise(*arrays, ladder, rng, streams, noise, betas, values, draws)

        return run
