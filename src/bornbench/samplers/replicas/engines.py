"""Which engine a model gets."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bornbench.kernels.clusters import PottsTerms
from bornbench.mrf.model import MRF
from bornbench.mrf.potts import potts_of
from bornbench.samplers.replicas.ladder import ReplicaEngine
from bornbench.samplers.replicas.lanes import LaneEngine
from bornbench.samplers.replicas.race import quickest_engine
from bornbench.samplers.replicas.scalar import MAX_BLOCK, BlockEngine, ClusterEngine
from bornbench.samplers.replicas.tuning import Probe

_WOLFF_CLUSTERS = 4
# A large model's ladder is so long that blocks may be this many times slower to mix, and still win.
_BLOCK_PATIENCE = 4
_BLOCK_TABLE = 16


class Choice(NamedTuple):
    """An engine, the updates that choosing it took, and whether it was seen to need no ladder."""

    engine: ReplicaEngine
    updates: int
    mixes_alone: bool = False


def choose_engine(
    model: MRF, max_updates: float, rng: np.random.Generator, *, reaches_zero: bool = False
) -> Choice:
    """The engine that suits the model, from pilots of up to about `max_updates`.

    A binary pairwise model runs in lanes. Clusters and blocks cost far more, so they serve only
    where they spare a ladder, and never if it `reaches_zero` anyway.
    """
    lanes = LaneEngine.of(model)
    if lanes is None:
        return Choice(*quickest_engine(model, max_updates, rng))
    if reaches_zero:
        return Choice(lanes, 0)
    clusters = ClusterEngine(model, potts_of(model))
    has_clusters = not _is_frustrated(clusters.potts)
    has_blocks = lanes.is_sparse and len(model.free_variables) > MAX_BLOCK
    probe = Probe(min(max_updates, clusters.update_budget), rng)
    if (has_clusters or has_blocks) and probe.is_quick(lanes):
        return Choice(lanes, probe.spent, True)
    if has_blocks and (whole := BlockEngine(model, _BLOCK_TABLE, model.n)).is_exact:
        return Choice(whole, probe.spent, True)
    if has_clusters and "flip" in lanes.moves:  # with no field, clusters need no ladder
        if probe.is_quick(wolff := replace(lanes, wolff_clusters=_WOLFF_CLUSTERS)):
            return Choice(wolff, probe.spent, True)
        return Choice(clusters, probe.spent)
    if has_clusters and probe.is_quick(clusters):
        return Choice(clusters, probe.spent, True)
    if has_blocks:
        blocks = BlockEngine(model, _BLOCK_TABLE)
        probe.budget = min(probe.budget, blocks.update_budget / 4)
        if probe.affords(blocks, _BLOCK_PATIENCE) and probe.is_quick(blocks, 1, _BLOCK_PATIENCE):
            return Choice(blocks, probe.spent, True)
    return Choice(lanes, probe.spent)


def _is_frustrated(ising: PottsTerms) -> bool:
    """Whether satisfied bonds lead from some spin's one state, round a cycle, to its other."""
    from scipy.sparse import coo_array, csgraph

    if (ising.couplings > 0).all():
        return False
    size, (first, second) = 2 * len(ising.fields), 2 * ising.edges.astype(np.int32).T
    second = second + (ising.couplings < 0)
    ends = np.append(first, first ^ 1), np.append(second, second ^ 1)
    graph = coo_array((np.ones(len(ends[0]), bool), ends), shape=(size, size))
    parts = csgraph.connected_components(graph, directed=False)[1]
    return bool((parts[::2] == parts[1::2]).any())
