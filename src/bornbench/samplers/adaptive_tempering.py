"""Parallel tempering that chooses its own ladder and moves."""

import math
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from bornbench.errors import InputError, require_between
from bornbench.metrics.log_z import LogZEstimate
from bornbench.mrf.model import MRF, Graph
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.samplers.base import Draw, Draws, MarkovChain
from bornbench.samplers.replicas.engines import engine_for
from bornbench.samplers.replicas.ladder import Replicas
from bornbench.samplers.replicas.stepping_stones import stepping_stones, without_zeros
from bornbench.samplers.replicas.tuning import Tuned, tune
from bornbench.samplers.run_length import Advance, draw_to_target

_TUNING_SHARE = 1 / 8
_CHOICE_SHARE = _TUNING_SHARE / 2  # the part of that which the choice of moves may take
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
        engine, spent = engine_for(model, budget, rng, reaches_zero=self.min_beta == 0)
        budget = _TUNING_SHARE * (self.max_updates or engine.update_budget) - spent
        tuned = tune(engine, self.chains, budget, rng, self.min_beta)
        return tuned._replace(updates=spent + tuned.updates)

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        return self._chain(model, rng).prepare(model, rng)

    def set_up(self, model: MRF, rng: np.random.Generator) -> Draw:
        return self._chain(model, rng).set_up(model, rng)

    def start(self, model: MRF, rng: np.random.Generator) -> Advance:
        return self._chain(model, rng).start(model, rng)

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
        chain = replace(self, min_beta=0)._chain(free, rng)
        steps = self.draws * self.thin
        return stepping_stones(chain.tuned, steps, target_se, chain.update_budget(free), rng)

    def require_log_z(self, graph: Graph) -> None:
        """Refuse a model whose ln Z is out of a ladder's reach."""
        without_zeros(graph.build())

    def _chain(self, model: MRF, rng: np.random.Generator) -> "_TunedChain":
        settings = {field.name: getattr(self, field.name) for field in fields(MarkovChain)}
        return _TunedChain(tuned=self.tuned(model, rng), **settings)


@dataclass(frozen=True, kw_only=True)
class _TunedChain(MarkovChain):
    """The chain that tuning leaves. Its default budget depends on the moves that were chosen."""

    tuned: Tuned

    resumes = True

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        replicas, spent = self.tuned
        counts = SweepCounts(self.burn_in, self.draws, self.thin)
        return lambda rng: _advance(replicas.on(replicas.betas), spent, counts, rng)

    def set_up(self, model: MRF, rng: np.random.Generator) -> Draw:
        if self.target_ess is None:
            return self.prepare(model, rng)
        least = _PILOT_SHARE * min(
            self.update_budget(model), self.tuned.replicas.engine.update_budget
        )

        def suffices(pilot: Draws, ess: float) -> bool:
            is_long = pilot.metrics["round_trips"] >= _PILOT_ROUND_TRIPS or pilot.updates >= least
            return pilot.metrics["rungs"] == 1 or (ess >= _PILOT_ESS and is_long)

        return draw_to_target(self, self.target_ess, model, rng, suffices)

    def start(self, model: MRF, rng: np.random.Generator) -> Advance:
        return partial(_advance, *self.tuned)

    def update_budget(self, model: MRF) -> float:
        whole = self.max_updates or self.tuned.replicas.engine.update_budget
        return (1 - _TUNING_SHARE) * whole


def _advance(
    replicas: Replicas, tuning_updates: int, counts: SweepCounts, rng: np.random.Generator
) -> Draws:
    segment = replicas.advance(counts, rng)
    metrics = {
        "rungs": len(replicas.betas),
        "min_beta": replicas.betas[-1],
        "round_trips": segment.round_trips,
        "communication_barrier": segment.rejection_rates.sum(),
        "tuning_updates": tuning_updates,
        **{f"move_{name}": 1 for name in replicas.engine.moves},
    }
    return Draws(segment.states, segment.updates, metrics)
