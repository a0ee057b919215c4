"""Parallel tempering over a geometric ladder of inverse temperatures."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bornbench.errors import InputError, require_at_least, require_between
from bornbench.kernels.tempering import LANES, Ladder, temper_factors, temper_pairwise
from bornbench.kernels.vectors import aligned_zeros
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise import as_pairwise
from bornbench.mrf.starts import scattered_starts
from bornbench.samplers.base import MAX_DRAW_BYTES, Draw, Draws, MarkovChain
from bornbench.samplers.pairwise_sweeps import MAX_LOCKSTEP_FIELD, PairwiseSweeps, new_noise

MAX_REPLICAS = 1024

# Fills the draws from the starts, and adds each pair's swap probabilities to the last array.
_Run = Callable[[np.ndarray, np.random.Generator, np.ndarray, np.ndarray], None]


@dataclass(frozen=True, kw_only=True)
class ParallelTempering(MarkovChain):
    """A step is a Gibbs sweep of every replica, and draws come from the one at beta = 1.

    Replicas sample P^beta, for betas spaced geometrically from 1 down to `min_beta`. After every
    `swap_interval` steps, each pair of neighbours on the ladder is offered a swap.
    """

    replicas: int = 8
    min_beta: float = 0.1
    swap_interval: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, swap_interval=self.swap_interval)
        require_between(2, MAX_REPLICAS, replicas=self.replicas)
        if not 1e-30 <= self.min_beta <= 1:
            raise InputError(f"min_beta must be above 0 and at most 1, not {self.min_beta}.")

    @property
    def betas(self) -> np.ndarray:
        return self.min_beta ** (np.arange(self.replicas) / (self.replicas - 1))

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        if 4 * self.replicas * (model.n + model.n_factors) > MAX_DRAW_BYTES:
            raise InputError(
                f"{self.replicas} replicas of this model need over {MAX_DRAW_BYTES // 2**30} GiB. "
                "Lower sampler.replicas."
            )
        run = self._in_lanes(model) or self._from_factors(model)
        steps = self.steps_per_chain
        updates = self.chains * self.replicas * steps * len(model.free_variables)
        rounds = steps // self.swap_interval - self.burn_in // self.swap_interval

        def draw(rng: np.random.Generator) -> Draws:
            out = np.empty((self.chains, self.draws, model.n), model.state_dtype)
            acceptance = np.zeros(self.replicas - 1)
            run(scattered_starts(model, self.chains, rng), rng, out, acceptance)
            metrics = _swap_metrics(acceptance / (self.chains * rounds)) if rounds else {}
            return Draws(out, updates, metrics)

        return draw

    def _ladder(self, chains: int, width: int, acceptance: np.ndarray) -> Ladder:
        holders = np.arange(chains * self.replicas).reshape(chains, -1)
        schedule = self.swap_interval, self.burn_in, self.thin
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
        fields = np.where(fixed, sweeps.fields / self.min_beta, pairwise.fields)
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


def _swap_metrics(rates: np.ndarray) -> dict[str, float]:
    by_pair = {f"swap_rate_{pair}": rate for pair, rate in enumerate(rates.tolist())}
    return {"swap_rate_mean": float(rates.mean()), "swap_rate_min": float(rates.min()), **by_pair}
