"""Parallel tempering over a geometric ladder of inverse temperatures."""

from dataclasses import dataclass

import numpy as np

from bornbench.errors import InputError, require_at_least, require_between
from bornbench.metrics.spectral_gap import Transitions
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.mrf.tempering import Tempering
from bornbench.samplers.base import MAX_DRAW_BYTES, Draw, Draws, MarkovChain
from bornbench.samplers.transitions import tempering_transitions

MAX_REPLICAS = 1024


@dataclass(frozen=True, kw_only=True)
class ParallelTempering(MarkovChain):
    """Replica exchange (Geyer 1991; Hukushima and Nemoto 1996).

    A step is a Gibbs sweep of every replica, and draws come from the one at beta = 1.

    Args:
        replicas: They sample P^beta, for betas spaced geometrically from 1 to `min_beta`.
        min_beta: The lowest inverse temperature.
        swap_interval: After this many steps, each pair of neighbours is offered a swap.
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

    def transitions(self, model: MRF, rng: np.random.Generator) -> Transitions:
        return tempering_transitions(model, self.betas, self.swap_interval)

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        if 4 * self.replicas * (model.n + model.n_factors) > MAX_DRAW_BYTES:
            raise InputError(
                f"{self.replicas} replicas of this model need over {MAX_DRAW_BYTES // 2**30} GiB. "
                "Lower sampler.replicas."
            )
        schedule = SweepCounts(self.burn_in, self.draws, self.thin)
        run = Tempering(self.betas, self.chains, schedule, self.swap_interval).prepare(model)
        steps = self.steps_per_chain
        updates = self.chains * self.replicas * steps * len(model.free_variables)
        rounds = steps // self.swap_interval - self.burn_in // self.swap_interval

        def draw(rng: np.random.Generator) -> Draws:
            out, acceptance = run(rng)
            metrics = _swap_metrics(acceptance / (self.chains * rounds)) if rounds else {}
            return Draws(out, updates, metrics)

        return draw


def _swap_metrics(rates: np.ndarray) -> dict[str, float]:
    by_pair = {f"swap_rate_{pair}": rate for pair, rate in enumerate(rates.tolist())}
    return {"swap_rate_mean": float(rates.mean()), "swap_rate_min": float(rates.min()), **by_pair}
