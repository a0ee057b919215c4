"""How long a chain must run for a given ESS, from pilot runs that are then thrown away.

A run that stops when its own estimate first looks good overstates its ESS. So the length is fixed
before the run that counts begins (Stein's two-stage rule, 1945).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bornbench import progress
from bornbench.metrics.convergence import chain_faults
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.faults import Remedy
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise_sweeps import SweepCounts

if TYPE_CHECKING:
    from bornbench.samplers.base import Draws, MarkovChain

Advance = Callable[[SweepCounts, np.random.Generator], "Draws"]

_LEAST_PILOT_ESS, _LEAST_PILOT_DRAWS = 64, 256
_PILOT_SHARE_OF_TARGET = 1 / 16
# An ESS of N is known to a few times 1 / sqrt(N), and the least of many falls further. So the run
# is longer than the pilot says, by this many such errors of the pilot's and of its own.
_PILOT_MARGIN, _RUN_MARGIN = 4, 12
_BURN_IN_TAUS = 10
# Twice the length should double the ESS. A pilot that gains far more has missed a rare mode.
_MOST_GROWTH = 4
# A pilot under this share of the least length is neither the last nor the one before it.
_JUDGED_LENGTH = 1 / 3
# Chains that all stay in one state, even at this thinning, will show nothing more.
_STILL_THIN = 16


@dataclass(frozen=True)
class _Pilots:
    tau: float  # in steps; infinite if no pilot mixed
    ess: float
    updates: int
    updates_per_step: float
    steps: int = 0  # of the pilot that mixed, which no shorter run is known to do


class ReadyChain(NamedTuple):
    """A chain that is ready to run.

    Args:
        advance: Runs it.
        budget: The most updates that it may take in all.
        spent: Those of them that its tuning took.
        least_ess: What the last pilot must reach, if that is more than the target asks.
        length: A pilot's, as a share of the least that the last one must have.
    """

    advance: Advance
    budget: float
    spent: int = 0
    least_ess: float = 0
    length: Callable[["Draws"], float] = lambda pilot: 1


def draw_to_target(
    chain: "MarkovChain", started: ReadyChain, target: float, model: MRF, rng: np.random.Generator
) -> Callable[[np.random.Generator], "Draws"]:
    """Run the pilots, and return the function that makes the run whose length they chose."""
    pilots = _run_pilots(chain, started, target, model, rng)
    counts = _final_counts(chain, target, pilots, started.budget - started.spent)
    metrics = {"pilot_updates": pilots.updates, **counts._asdict()}
    spent, length = started.spent + pilots.updates, _steps(counts) * pilots.updates_per_step

    def draw(rng: np.random.Generator) -> "Draws":
        with progress.part(spent, length, spent + length):
            progress.report(0, 1)
            draws = started.advance(counts, rng)
        progress.report(spent + draws.updates, spent + draws.updates)
        # The pilots ran circuits like the run's own, in proportion to their updates.
        share = pilots.updates / max(1, draws.updates)
        piloted = [use.as_setup(share) for use in draws.circuits if use.stage == "sampling"]
        circuits = [*draws.circuits, *piloted]
        return replace(draws, metrics={**draws.metrics, **metrics}, circuits=circuits)

    return draw


def most_draws(chain: "MarkovChain", target: float) -> int:
    """The draws that a chain may keep: its own number, or more if the target needs them."""
    return max(chain.draws, math.ceil(4 * target / chain.chains))


def _run_pilots(
    chain: "MarkovChain", started: ReadyChain, target: float, model: MRF, rng: np.random.Generator
) -> _Pilots:
    """Double the length until the chains mix, or until half the budget would be gone."""
    advance, budget, tuning, least_ess, length_of = started
    needed = max(_LEAST_PILOT_ESS, target * _PILOT_SHARE_OF_TARGET)
    draws = max(_LEAST_PILOT_DRAWS, math.ceil(8 * needed / chain.chains))
    with progress.listening(None):
        spent = advance(SweepCounts(0, 1, 1), rng).updates
    per_step, thin, most_ess = float(max(1, spent)), 1, math.inf
    while True:
        burn_in = 0 if chain.resumes and thin > 1 else draws * thin // 2
        counts = SweepCounts(burn_in, draws, thin)
        if spent + (length := _steps(counts) * per_step) > (budget - tuning) / 2:
            return _Pilots(math.inf, needed, spent, per_step)
        with progress.part(tuning + spent, length, budget):
            pilot = advance(counts, rng)
        spent, per_step = spent + pilot.updates, max(1, pilot.updates) / _steps(counts)
        if thin >= _STILL_THIN and (pilot.states == pilot.states[0, 0]).all():
            return _Pilots(1, needed, spent, per_step)
        if length_of(pilot) < _JUDGED_LENGTH:
            thin *= 2
            continue
        evidence = Evidence(model, pilot.states, rng)
        seen = evidence.count / max(1, evidence.worst_tau)
        ess, most_ess = min(seen, most_ess), _MOST_GROWTH * seen
        progress.report(tuning + spent, math.ceil(budget), pilot_ess=ess)
        faults = (f for f in chain_faults(evidence, None) if f.remedy is not Remedy.MORE_CHAINS)
        if ess >= max(needed, least_ess) and length_of(pilot) >= 1 and not any(faults):
            return _Pilots(evidence.count / ess * thin, ess, spent, per_step, draws * thin)
        thin *= 2


def _final_counts(
    chain: "MarkovChain", target: float, pilots: _Pilots, budget: float
) -> SweepCounts:
    margin = (1 + _PILOT_MARGIN / math.sqrt(pilots.ess)) * (1 + _RUN_MARGIN / math.sqrt(target))
    shortest = max(chain.draws * chain.thin, pilots.steps)
    wanted = max(margin * target * pilots.tau / chain.chains, shortest)
    affordable = (budget - pilots.updates) / pilots.updates_per_step
    burn_in = 0 if chain.resumes else max(chain.burn_in, _BURN_IN_TAUS * pilots.tau)
    if burn_in + wanted > affordable:
        burn_in = min(burn_in, max(0, affordable) / 4)
        wanted = affordable - burn_in
    steps = max(1, int(wanted))
    thin = -(-steps // most_draws(chain, target))
    return SweepCounts(int(burn_in), steps // thin, thin)


def _steps(counts: SweepCounts) -> int:
    return counts.burn_in + counts.draws * counts.thin
