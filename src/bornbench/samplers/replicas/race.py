"""The choice between sweeps, blocks and clusters: a race of pilots that are given equal work.

Work is counted from the model, in the units of `ScalarEngine.step_cost`, and never timed.

The move that mixes soonest wins, at the first of beta = 1, 1/2, 1/4, 1/16 and 0 where any does.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bornbench.metrics.evidence import Evidence
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.mrf.potts import NotPottsError, potts_of
from bornbench.samplers.replicas.ladder import Replicas
from bornbench.samplers.replicas.scalar import (
    MAX_BLOCK,
    BlockEngine,
    ClusterEngine,
    ScalarEngine,
    SiteEngine,
)

_TABLES = 256, 16, 4096
# Past these, each rung's copy of the tables, or the growing of blocks, would cost too much.
_MAX_TABLE_ENTRIES, _MAX_SCOPE_PAIRS = 2**21, 2**23

_BETAS = 1, 1 / 2, 1 / 4, 1 / 16, 0
_CHAINS, _DRAWS = 8, 128
_LEAST_STEPS, _MOST_STEPS, _MOST_WORK = 48, 2048, 4e7  # of one chain in one pilot
_MIXED_TAUS = 12  # a pilot has mixed if its chains are this many autocorrelation times long


def quickest_engine(
    model: MRF, max_updates: float, rng: np.random.Generator
) -> tuple[ScalarEngine, int]:
    """The engine that mixes with the least work, at the coldest beta where any mixes.

    Args:
        model: Any model.
        max_updates: No pilot starts that would take the updates past this.
        rng: The source of randomness.

    Returns:
        The engine, and the updates that choosing it took.
    """
    engines, spent, free = _entrants(model), 0, len(model.free_variables)
    for engine in engines:
        if isinstance(engine, BlockEngine):
            whole = replace(engine, max_block=free) if free > MAX_BLOCK else engine
            if whole.is_exact:
                return whole, spent
    # On a large model only blocks, which may be many times too wide, are worth the pilots.
    is_large = _LEAST_STEPS * engines[0].step_cost > _MOST_WORK
    if len(engines) == 1 or (is_large and not isinstance(engines[0], BlockEngine)):
        return engines[0], spent
    least_work = _LEAST_STEPS * min(engine.step_cost for engine in engines)
    starts = Replicas.scattered(engines[0], np.ones(1), _CHAINS, rng)
    for beta in _BETAS:
        runners = [
            Replicas(e, np.full(1, float(beta)), starts.states.copy(), starts.headings)
            for e in engines
        ]
        work = least_work
        while work <= max(_MOST_WORK, 4 * least_work):
            lengths = np.zeros(len(engines))
            for place, engine in enumerate(engines):
                steps = round(work / engine.step_cost)
                if not _LEAST_STEPS <= steps <= _MOST_STEPS:
                    continue
                if spent + 2 * steps * _CHAINS * free > max_updates:
                    return engines[0], spent
                thin = -(-steps // _DRAWS)
                pilot = runners[place].advance(SweepCounts(steps // 4, steps // thin, thin), rng)
                spent += pilot.updates
                lengths[place] = steps // thin / Evidence(model, pilot.states, rng).worst_tau
            if lengths.max() >= _MIXED_TAUS:
                return engines[int(lengths.argmax())], spent
            work *= 2
    return engines[0], spent


def _entrants(model: MRF) -> Sequence[ScalarEngine]:
    """The engines that suit the model's structure. The first is taken if no pilot decides."""
    sites, blocks = SiteEngine(model), _block_engines(model)
    orders = np.diff(model.scope_offsets)
    joins = np.repeat(orders > 1, np.diff(model.table_offsets))
    if blocks and np.isneginf(model.log_tables[joins]).any():
        return blocks  # zeros may bar every single flip out of a state, which no pilot need show
    with suppress(NotPottsError):
        potts = potts_of(model)
        if (potts.couplings > 0).all():
            return [ClusterEngine(model, potts), sites, *blocks]
        return [sites, ClusterEngine(model, potts), *blocks]
    return [sites, *blocks]


def _block_engines(model: MRF) -> list[BlockEngine]:
    """One for each size of table that holds a pair of variables, with 256 first."""
    orders, sizes = np.diff(model.scope_offsets), model.cardinalities[model.free_variables]
    is_large = len(model.log_tables) > _MAX_TABLE_ENTRIES or orders @ orders > _MAX_SCOPE_PAIRS
    if is_large or not len(sizes):
        return []
    return [BlockEngine(model, table) for table in _TABLES if table >= sizes.min() ** 2]
