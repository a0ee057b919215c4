"""Parallel tempering that chooses its own ladder and moves."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bornbench import progress
from bornbench.errors import InputError, require_between
from bornbench.metrics.log_z import LogZEstimate
from bornbench.mrf.model import MRF, Graph
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.samplers.base import Draw, Draws, MarkovChain
from bornbench.samplers.replicas.engines import choose_engine
from bornbench.samplers.replicas.ladder import ReplicaEngine, Replicas
from bornbench.samplers.replicas.stepping_stones import stepping_stones, without_zeros
from bornbench.samplers.replicas.tuning import Tuned, tune
from bornbench.samplers.run_length import Advance, ReadyChain, draw_to_target

_TUNING_SHARE = 1 / 8
_CHOICE_SHARE = _TUNING_SHARE / 2  # the part of that which the choice of moves may take
_PIECE_SHARE = 1 / 32  # of the default budget
# A model that needs a ladder has rare modes, whose slow visits a short pilot does not see. So the
# last pilot must reach this ESS, and make these round trips or take this share of the budget.
_PILOT_ESS, _PILOT_ROUND_TRIPS, _PILOT_SHARE = 256, 8192, 1 / 128


@dataclass(frozen=True, kw_only=True)
class AdaptiveTempering(MarkovChain):
    """Non-reversible parallel tempering on a self-tuned ladder (Syed et al., JRSS B 2022).

    A step moves every replica and offers each pair of neighbours a swap. The model decides the
    moves, and pilot runs the ladder. Draws come from the rung at beta = 1.

    Args:
        target_ess: As for any chain, but 200 by default.
        min_beta: The hottest rung, from 0 to 1. By default, the coldest that mixes quickly alone.
    """

    target_ess: float | None = 200
    min_beta: float | None = None

    resumes = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_beta is not None:
            require_between(0, 1, min_beta=self.min_beta)

    def tuned(self, model: MRF, rng: np.random.Generator) -> Tuned:
        """The replicas on their tuned ladder, ready to `advance`."""
        budget = _CHOICE_SHARE * (self.max_updates or math.inf)
        engine, spent, alone = choose_engine(model, budget, rng, reaches_zero=self.min_beta == 0)
        min_beta = 1 if alone and self.min_beta is None else self.min_beta
        budget = _TUNING_SHARE * self._budget(engine) - spent
        with progress.part(spent, budget, self._budget(engine)):
            tuned = tune(engine, self.chains, budget, rng, min_beta)
        return tuned._replace(updates=spent + tuned.updates)

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        replicas, spent = self.tuned(model, rng)
        counts = SweepCounts(self.burn_in, self.draws, self.thin)
        return lambda rng: _advance(replicas.on(replicas.betas), spent, counts, rng)

    def set_up(self, model: MRF, rng: np.random.Generator) -> Draw:
        if self.target_ess is None:
            return self.prepare(model, rng)
        replicas, spent = self.tuned(model, rng)
        budget = self._budget(replicas.engine)
        least = _PILOT_SHARE * min(budget, replicas.engine.update_budget)

        def length(pilot: Draws) -> float:
            return max(pilot.metrics["round_trips"] / _PILOT_ROUND_TRIPS, pilot.updates / least)

        started = ReadyChain(partial(_advance, replicas, spent), budget, spent)
        if len(replicas.betas) > 1:
            started = started._replace(least_ess=_PILOT_ESS, length=length)
        return draw_to_target(self, started, self.target_ess, model, rng)

    def start(self, model: MRF, rng: np.random.Generator) -> Advance:
        return partial(_advance, *self.tuned(model, rng))

    def estimate_log_z(
        self, model: MRF, rng: np.random.Generator, target_se: float | None = None
    ) -> LogZEstimate:
        """Estimate ln Z by stepping stones, on a ladder that reaches beta = 0.

        Args:
            model: An MRF with no zeros but its evidence.
            rng: For the pilots and the run.
            target_se: Run for longer, within `max_updates`, if the error would be over this.

        Returns:
            The estimate. It has a fault if the replicas made too few round trips.
        """
        if self.min_beta:
            raise InputError("ln Z needs a ladder that reaches 0. Leave sampler.min_beta out.")
        free = without_zeros(model)
        tuned = replace(self, min_beta=0).tuned(free, rng)
        budget = (1 - _TUNING_SHARE) * self._budget(tuned.replicas.engine)
        return stepping_stones(tuned, self.draws * self.thin, target_se, budget, rng)

    def require_log_z(self, graph: Graph) -> None:
        """Refuse a model whose ln Z is out of a ladder's reach."""
        without_zeros(graph.build())

    def _budget(self, engine: ReplicaEngine) -> float:
        return self.max_updates or engine.update_budget


def _advance(
    replicas: Replicas, tuning_updates: int, counts: SweepCounts, rng: np.random.Generator
) -> Draws:
    """Run in pieces of a few seconds, so that progress shows and an interrupt is heard."""
    engine, (ladders, rungs, n) = replicas.engine, replicas.states.shape
    updates_per_draw = counts.thin * ladders * rungs * n
    piece = max(1, int(_PIECE_SHARE * engine.update_budget / updates_per_draw))
    states = np.empty((replicas.chains, counts.draws, n), replicas.states.dtype)
    updates, round_trips, barrier = 0, 0, 0.0
    for first in range(0, counts.draws, piece):
        draws, burn_in = min(piece, counts.draws - first), 0 if first else counts.burn_in
        segment = replicas.advance(SweepCounts(burn_in, draws, counts.thin), rng)
        states[:, first : first + draws] = segment.states
        updates, round_trips = updates + segment.updates, round_trips + segment.round_trips
        barrier += segment.rejection_rates.sum() * draws / counts.draws
        progress.report(first + draws, counts.draws)
    metrics = {
        "rungs": rungs,
        "min_beta": replicas.betas[-1],
        "round_trips": round_trips,
        "communication_barrier": barrier,
        "tuning_updates": tuning_updates,
        **{f"move_{name}": 1 for name in engine.moves},
    }
    return Draws(states, updates, metrics)
