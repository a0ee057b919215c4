"""ln Z from a ladder that reaches beta = 0, by stepping stones (Xie et al. 2011).

Each ratio of neighbouring Zs uses the draws of both rungs, which meet halfway: the geometric bridge
of Meng and Wong (1996).
"""

import math
from typing import NamedTuple

import numpy as np

from bornbench import progress
from bornbench.errors import InputError
from bornbench.metrics.log_z import LogZEstimate, missed_planted, planted_share, standard_error
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.samplers.replicas.ladder import Replicas
from bornbench.samplers.replicas.tuning import Tuned

_BATCHES = 16
_FIRST_STEPS = 256
_CHUNK_VALUES = 2**21
_LEAST_TRIPS = 16  # for each chain, or one for each rung if that is more
_PILOT_SHARE = 1 / 3  # of the run's steps, at most
# A pilot's batches are short, so its variance is low as well as noisy.
_VARIANCE_MARGIN = 3.5


class _LadderRun(NamedTuple):
    log_z: float
    se: float
    round_trips: int
    planted_share: float
    steps: int
    updates: int


def without_zeros(model: MRF) -> MRF:
    """The model over its free variables, whose Z at beta = 0 must be the number of states."""
    free = model.restricted_to_free()
    if np.isneginf(free.log_tables).any():
        raise InputError(
            "Tempering keeps a model's zeros at beta = 0, so it has no known Z to start from. "
            "Use sampler=population_annealing."
        )
    return free


def stepping_stones(
    tuned: Tuned, least_steps: int, target_se: float | None, budget: float, rng: np.random.Generator
) -> LogZEstimate:
    """Pilots, which serve as burn-in, fix the length of the run that counts. `budget` has both."""
    replicas, spent, steps = tuned.replicas, 0, _FIRST_STEPS
    needed = replicas.chains * max(_LEAST_TRIPS, len(replicas.betas))
    while True:
        pilot = _run(replicas, steps, rng)
        spent, steps = spent + pilot.updates, 2 * steps
        if pilot.round_trips >= needed / 2 or spent + 2 * pilot.updates > budget / 2:
            break
    growth = _VARIANCE_MARGIN * (pilot.se / target_se) ** 2 if target_se else 0
    wanted = max(least_steps, pilot.steps * max(growth, 1 / _PILOT_SHARE))
    affordable = pilot.steps * (budget - spent) / max(1, pilot.updates)
    run = _run(replicas, max(1, int(min(wanted, affordable))), rng)

    faults = list(missed_planted(replicas.engine.model, run.log_z, run.se, run.planted_share))
    if run.round_trips < needed:
        faults.append(
            f"The replicas made {run.round_trips:,} round trips, and under {needed:,} cannot be "
            "trusted: raise sampler.max_updates."
        )
    metrics = {"rungs": len(replicas.betas), "round_trips": run.round_trips, "sweeps": run.steps}
    return LogZEstimate(run.log_z, run.se, tuned.updates + spent + run.updates, metrics, faults)


def _run(replicas: Replicas, steps: int, rng: np.random.Generator) -> _LadderRun:
    """The error is from the spread between batches of steps, or between chains if that is more."""
    from scipy.special import logsumexp

    model, chains, halves = replicas.engine.model, replicas.chains, -np.diff(replicas.betas) / 2
    batches = -(-_BATCHES // chains)
    chunks = -(-steps * chains * (model.n + len(halves)) // (batches * _CHUNK_VALUES))
    counts = SweepCounts(0, max(1, steps // (batches * chunks)), 1)
    # The log sums of the weights that reach each midpoint: from the hot side, and from the cold.
    sums = np.full((2, chains, batches, len(halves)), -np.inf)
    trips, planted, updates, total = 0, 0.0, 0, batches * chunks
    for chunk in range(total):
        progress.report(chunk, total)
        segment = replicas.advance(counts, rng)
        terms = [halves * segment.log_weights[..., 1:], -halves * segment.log_weights[..., :-1]]
        batch = sums[:, :, chunk // chunks]
        np.logaddexp(batch, logsumexp(terms, axis=2), out=batch)
        trips, updates = trips + segment.round_trips, updates + segment.updates
        planted += planted_share(model, segment.states) / total

    means = logsumexp(sums, axis=(1, 2), keepdims=True) - math.log(chains * batches)
    log_z = model.log2_states * math.log(2) + float((means[0] - means[1]).sum())
    hot, cold = np.exp(sums - means).sum(axis=-1)
    errors = hot - cold  # of each batch's ln Z, to first order
    between = errors.mean(axis=1).std(ddof=1) / math.sqrt(chains) if chains > 1 else 0.0
    se = max(standard_error(errors), float(between))
    return _LadderRun(log_z, se, trips, planted, total * counts.draws, updates)
