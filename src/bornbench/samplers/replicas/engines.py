"""Which engine a model gets."""

from dataclasses import replace

import numpy as np

from bornbench.kernels.clusters import PottsTerms
from bornbench.mrf.model import MRF
from bornbench.mrf.potts import potts_of
from bornbench.samplers.replicas.ladder import Engine
from bornbench.samplers.replicas.lanes import LaneEngine
from bornbench.samplers.replicas.race import quickest_engine
from bornbench.samplers.replicas.scalar import ClusterEngine
from bornbench.samplers.replicas.tuning import Probe

_WOLFF_CLUSTERS = 4


def engine_for(
    model: MRF, max_updates: float, rng: np.random.Generator, *, reaches_zero: bool = False
) -> tuple[Engine, int]:
    """The engine that suits the model, and the updates, up to `max_updates`, that pilots took.

    A binary pairwise model runs in lanes. Wolff's and Swendsen and Wang's clusters cost far more,
    so they serve only where they spare a ladder, and never if it `reaches_zero` anyway.
    """
    lanes = LaneEngine.of(model)
    if lanes is None:
        return quickest_engine(model, max_updates, rng)
    if reaches_zero or _is_frustrated(potts := potts_of(model)):
        return lanes, 0
    clusters = ClusterEngine(model, potts)
    probe = Probe(min(max_updates, clusters.update_budget), rng)
    if probe.is_quick(lanes):
        return lanes, probe.spent
    if "flip" in lanes.moves:  # with no field, clusters need no ladder
        wolff = replace(lanes, wolff_clusters=_WOLFF_CLUSTERS)
        return wolff if probe.is_quick(wolff) else clusters, probe.spent
    return clusters if probe.is_quick(clusters) else lanes, probe.spent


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
