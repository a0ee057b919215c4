"""The engine that takes any model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bornbench.kernels.exchange import Ladders
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.site_replicas import temper_sites
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.samplers.replicas.ladder import Engine

_LOOKUP_BUDGET, _LOOKUPS_PER_VISIT = 5e10, 10


@dataclass(frozen=True, eq=False)
class SiteEngine(Engine):
    """A step is a Gibbs sweep, one variable of one replica at a time."""

    moves = ("sweeps",)

    @property
    def update_budget(self) -> float:
        lookups = self.model.cardinalities[self.model.scopes].sum() / self.model.n
        return _LOOKUP_BUDGET / (_LOOKUPS_PER_VISIT + lookups)

    def run(
        self,
        states: np.ndarray,
        ladders: Ladders,
        counts: SweepCounts,
        rng: np.random.Generator,
        out: np.ndarray,
    ) -> int:
        model, values = self.model, states.astype(np.uint32)
        free = model.free_variables.astype(np.uint32)
        entries = np.empty((len(ladders.betas), model.n_factors), np.uint32)
        scratch = entries, np.empty(model.cardinalities.max()), np.empty(len(states))
        steps = counts.burn_in, counts.thin
        temper_sites(self._graph, free, ladders, *steps, rng, values, *scratch, out.view(np.uint8))
        states[:] = values
        return (counts.burn_in + counts.draws * counts.thin) * len(states) * len(free)

    @cached_property
    def _graph(self) -> Incidence:
        return incidence_of(self.model)
