"""Many states of a model with no zeros, which are annealed and resampled together."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from bornbench.kernels.annealing import LANES, LaneModel, anneal, anneal_in_lanes
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.vectors import aligned_zeros
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise import Pairwise, as_pairwise
from bornbench.mrf.pairwise_sweeps import MAX_LOCKSTEP_FIELD, PairwiseSweeps, new_noise
from bornbench.mrf.potts import NotPottsError, potts_of

_MAX_LANE_STATES = 127


class Population(Protocol):
    """It starts as uniform draws. `states[member, variable]` are the present ones."""

    @property
    def states(self) -> np.ndarray: ...

    def anneal(self, betas: np.ndarray) -> np.ndarray:
        """Sweep at each beta but the first, and return the members' log importance weights."""

    def select(self, parents: np.ndarray) -> None:
        """Make member k a copy of member `parents[k]`."""


NewPopulation = Callable[[int, np.random.Generator], Population]


def populations_of(model: MRF) -> tuple[NewPopulation, float]:
    """What makes a population of a given size, and the rough nanoseconds that an update takes."""
    q = int(model.cardinalities.max())
    if terms := as_pairwise(model) if q == 2 else _potts_terms(model, q):
        sweeps = PairwiseSweeps.of(terms)
        if max(sweeps.reach.max(), np.abs(terms.fields).max()) <= MAX_LOCKSTEP_FIELD:
            fields, weights = terms.fields.astype(np.float32), sweeps.weights.astype(np.float32)
            arrays = fields, sweeps.offsets, sweeps.neighbours, weights
            cost = (0.3 + 0.02 * len(weights) / model.n) * (1 if q == 2 else 1.5)
            return partial(_InLanes, model, q, arrays), cost
    lookups = model.cardinalities[model.scopes].sum() + model.cardinalities.sum()
    return partial(_OneByOne, incidence_of(model)), 10 + lookups / model.n


def _potts_terms(model: MRF, q: int) -> Pairwise | None:
    """The coupling of each equal pair, if the model is Potts and has no fields."""
    try:
        potts = potts_of(model) if q <= _MAX_LANE_STATES else None
    except NotPottsError:
        return None
    if potts is None or potts.has_fields:
        return None
    return Pairwise(np.zeros(model.n), potts.edges.astype(np.int64), potts.couplings)


class _OneByOne:
    def __init__(self, graph: Incidence, size: int, rng: np.random.Generator) -> None:
        sizes = graph.cardinalities
        self._graph, self._rng, self._free = graph, rng, np.arange(len(sizes), dtype=np.uint32)
        self._scratch = np.empty(len(graph.table_offsets) - 1, np.uint32), np.empty(sizes.max())
        self.states = rng.integers(sizes, size=(size, len(sizes)), dtype=np.uint32)

    def anneal(self, betas: np.ndarray) -> np.ndarray:
        log_ratios, path = np.zeros(len(self.states)), np.append(betas, betas[-1])
        anneal(self._graph, self._free, path, self._rng, self.states, *self._scratch, log_ratios)
        return log_ratios

    def select(self, parents: np.ndarray) -> None:
        self.states = self.states[parents]


class _InLanes:
    def __init__(
        self, model: MRF, q: int, arrays: LaneModel, size: int, rng: np.random.Generator
    ) -> None:
        n, padded = model.n, -(-size // LANES) * LANES
        self._model, self._size = (arrays, q), size
        values, gains = aligned_zeros(n * LANES, np.float32), np.empty(LANES, np.float32)
        self._scratch = rng, *new_noise(rng), values, gains
        if q > 2:
            self._columns = rng.integers(q, size=(n, padded), dtype=np.uint8)
            self._log_weights = model.log_weight(self._columns.T)
        else:  # a Gibbs sweep at beta = 0 draws uniformly, and weighs sooner than the model
            self._columns = np.zeros((n, padded), np.uint8)
            self._log_weights = np.full(padded, model.log_tables[model.table_offsets[:-1]].sum())
            self.anneal(np.zeros(2))

    @property
    def states(self) -> np.ndarray:
        return self._columns.T[: self._size]

    def anneal(self, betas: np.ndarray) -> np.ndarray:
        log_ratios = np.zeros_like(self._log_weights)
        members = self._columns, self._log_weights, log_ratios
        anneal_in_lanes(*self._model, betas, *self._scratch, *members)
        return log_ratios[: self._size]

    def select(self, parents: np.ndarray) -> None:
        padded = np.resize(parents, len(self._log_weights))
        self._columns = self._columns.take(padded, axis=1)
        self._log_weights = self._log_weights[padded]
