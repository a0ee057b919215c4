"""A ladder's reach, length and spacing, from pilot runs (Syed et al., JRSS B 2022).

Short runs with no swaps find the hottest rung, where the worst tau is at most 24 steps. Rounds of
doubling length then move the rungs until swaps are rejected equally often. Those rates sum to the
communication barrier, and there are about twice that many rungs, or more if vector lanes are spare.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bornbench import progress
from bornbench.metrics.evidence import Evidence
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.samplers.replicas.ladder import ReplicaEngine, Replicas, Segment

MAX_RUNGS = 512

_PROBE = SweepCounts(burn_in=64, draws=64, thin=4)
_PROBE_STEPS = _PROBE.burn_in + _PROBE.draws * _PROBE.thin
_PROBE_VALUES, _PROBE_CHAINS = 2**25, (2, 16)
_PROBES = 4  # that the budget should allow
_QUICK_TAU = 24  # steps: a rung that mixes this fast needs no hotter one
_HOTTER = 1 / 2, 1 / 4  # shares of a rung's beta, at which its rare modes show
_COOLEST_SHARE, _BISECTIONS = 2.0**-12, 2
# A model this small leaves vector lanes spare, so a ladder that is too hot costs it nothing.
_SHORT_LADDER_BITS = 32

_FIRST_RUNGS, _FIRST_STEPS, _ROUND_DRAWS = 8, 16, 256
_LEAST_STEPS, _LEAST_ROUND_TRIPS = 256, 4
_RUNGS_PER_BARRIER = 2
_SETTLED = 0.05  # the change in the barrier, from one round to the next, at which tuning stops


class Tuned(NamedTuple):
    """Replicas that have warmed up on their ladder, and the updates that this took."""

    replicas: Replicas
    updates: int


def tune(
    engine: ReplicaEngine,
    chains: int,
    budget: float,
    rng: np.random.Generator,
    min_beta: float | None = None,
) -> Tuned:
    """Space the rungs from 1 to `min_beta` so that swaps are rejected equally often.

    Args:
        engine: The moves.
        chains: How many independent chains.
        budget: No round starts that would take the updates past this.
        rng: The source of randomness.
        min_beta: The hottest rung, which may be 0. By default, the coldest that mixes quickly.
    """
    probe = Probe(budget / 2, rng)
    if min_beta is None:
        min_beta = _coldest_quick_beta(engine, probe)
    progress.report(spent := probe.spent, math.ceil(budget))
    if min_beta == 1:
        return Tuned(Replicas.scattered(engine, np.ones(1), chains, rng), spent)
    engine = engine.for_ladder()
    replicas = Replicas.scattered(engine, np.linspace(1, min_beta, _FIRST_RUNGS), chains, rng)
    steps, previous = _FIRST_STEPS, math.inf
    while True:
        draws = min(steps, _ROUND_DRAWS)
        segment = replicas.advance(SweepCounts(steps // 2, draws, steps // draws), rng)
        spent += segment.updates
        progress.report(spent, math.ceil(budget))
        barrier = segment.rejection_rates.sum()
        replicas = replicas.on(_respaced(segment, engine))
        travelled = steps >= _LEAST_STEPS and segment.round_trips >= _LEAST_ROUND_TRIPS * chains
        settled = travelled and abs(barrier - previous) <= _SETTLED * max(1, barrier)
        next_updates = 2 * segment.updates * len(replicas.betas) / len(segment.betas)
        if settled or spent + next_updates > budget:
            return Tuned(replicas, spent)
        steps, previous = 2 * steps, barrier


def _respaced(segment: Segment, engine: ReplicaEngine) -> np.ndarray:
    """Rungs at equal steps of the cumulative barrier."""
    rates = segment.rejection_rates + 1e-6
    cumulative = np.append(0, np.cumsum(rates))
    rungs = min(MAX_RUNGS, 1 + math.ceil(_RUNGS_PER_BARRIER * cumulative[-1]))
    rungs = engine.fitting_rungs(rungs, len(segment.states))
    return np.interp(np.linspace(0, cumulative[-1], rungs), cumulative, segment.betas)


@dataclass(eq=False)
class Probe:
    """Short runs with no swaps, from starts that are far apart.

    Args:
        budget: About the most updates that they should take.
        rng: The source of randomness.
        spent: The updates that they have taken.
    """

    budget: float
    rng: np.random.Generator
    spent: int = 0

    def is_quick(self, engine: ReplicaEngine, beta: float = 1, patience: int = 1) -> bool:
        """Whether the engine mixes so fast at this beta that a hotter rung would not pay.

        `patience` multiplies the steps that it is given.
        """
        model, counts = engine.model, _PROBE._replace(thin=patience * _PROBE.thin)
        steps = patience * _PROBE_STEPS
        affordable = min(self.budget / (_PROBES * steps), _PROBE_VALUES / _PROBE.draws) / model.n
        chains = int(np.clip(affordable, *_PROBE_CHAINS))
        replicas = Replicas.scattered(engine, np.array([beta]), chains, self.rng)
        seen = self._run(replicas, counts._replace(burn_in=patience * _PROBE.burn_in))
        if (tau := self._tau(model, seen)) > _QUICK_TAU:
            return False
        if not len(missed := self._heaviest_missed(engine, beta, seen)):
            return True
        # A rare mode that is slow to enter is never seen, but chains are slow to leave it too.
        replicas.states[:, 0] = np.resize(missed, (chains, model.n)).repeat(engine.copies, axis=0)
        slowest = self._tau(model, self._run(replicas, counts._replace(burn_in=0)))
        return slowest <= max(tau, _QUICK_TAU / 2)

    def _run(self, replicas: Replicas, counts: SweepCounts) -> np.ndarray:
        run = replicas.advance(counts, self.rng)
        self.spent += run.updates
        return run.states

    def _tau(self, model: MRF, states: np.ndarray) -> float:
        return Evidence(model, states, self.rng).worst_tau * _PROBE.thin

    def _heaviest_missed(self, engine: ReplicaEngine, beta: float, seen: np.ndarray) -> np.ndarray:
        """States that hotter runs find and `seen` lacks; none if it repeats too few to tell."""
        (chains, draws, n), known = seen.shape, set(_as_bytes(seen))
        if 2 * len(known) > chains * draws or self.spent > self.budget:
            return np.empty((0, n))
        hotter = (np.array([beta * share]) for share in _HOTTER)
        runs = (Replicas.scattered(engine, each, chains, self.rng) for each in hotter)
        found = dict.fromkeys(_as_bytes(np.concatenate([self._run(run, _PROBE) for run in runs])))
        missed = b"".join(state for state in found if state not in known)
        states = np.frombuffer(missed, seen.dtype).reshape(-1, n)
        return states[np.argsort(-engine.model.log_weight(states), kind="stable")[:chains]]

    def affords(self, engine: ReplicaEngine, patience: int) -> bool:
        return _PROBE_CHAINS[0] * patience * _PROBE_STEPS * engine.model.n <= self.budget


def _as_bytes(states: np.ndarray) -> list[bytes]:
    return states.view(f"V{states[0, 0].nbytes}").ravel().tolist()


def _coldest_quick_beta(engine: ReplicaEngine, probe: Probe) -> float:
    """Halve beta until the engine mixes quickly, and then bisect."""
    quick = 1.0
    while len(engine.model.free_variables) and not probe.is_quick(engine, quick):
        quick /= 2
        if quick < _COOLEST_SHARE or probe.spent > probe.budget:
            return 0.0
    is_free = engine.model.log2_states <= _SHORT_LADDER_BITS and engine.fitting_rungs(1, 1) > 1
    for step in range(0 if quick == 1 or is_free else _BISECTIONS):
        colder = quick * 2 ** (0.5 ** (step + 1))
        if probe.spent <= probe.budget and probe.is_quick(engine, colder):
            quick = colder
    return quick
