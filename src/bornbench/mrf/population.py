"""Many states of a model with no zeros, which are annealed and resampled together."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from bornbench.kernels.annealing import LANES, anneal, anneal_in_lanes
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.vectors import aligned_zeros
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise import as_pairwise
from bornbench.mrf.pairwise_sweeps import MAX_LOCKSTEP_FIELD, PairwiseSweeps, new_noise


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
    if pairwise := as_pairwise(model):
        sweeps = PairwiseSweeps.of(pairwise)
        if max(sweeps.reach.max(), np.abs(pairwise.fields).max()) <= MAX_LOCKSTEP_FIELD:
            fields, weights = pairwise.fields.astype(np.float32), sweeps.weights.astype(np.float32)
            arrays = fields, sweeps.offsets, sweeps.neighbours, weights
            all_zero = model.log_tables[model.table_offsets[:-1]].sum()
            return partial(_InLanes, arrays, all_zero), 0.3 + 0.02 * len(weights) / model.n
    lookups = model.cardinalities[model.scopes].sum() + model.cardinalities.sum()
    return partial(_OneByOne, incidence_of(model)), 10 + lookups / model.n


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
        self, arrays: tuple[np.ndarray, ...], all_zero: float, size: int, rng: np.random.Generator
    ) -> None:
        n, padded = len(arrays[0]), -(-size // LANES) * LANES
        self._arrays, self._size = arrays, size
        values, gains = aligned_zeros(n * LANES, np.float32), np.empty(LANES, np.float32)
        self._scratch = *new_noise(rng), values, gains
        self._columns = np.zeros((n, padded), np.uint8)
        self._log_weights = np.full(padded, all_zero)
        self.anneal(np.zeros(2))  # a sweep at beta = 0 draws uniformly, and weighs as it goes

    @property
    def states(self) -> np.ndarray:
        return self._columns.T[: self._size]

    def anneal(self, betas: np.ndarray) -> np.ndarray:
        log_ratios = np.zeros_like(self._log_weights)
        members = self._columns, self._log_weights, log_ratios
        anneal_in_lanes(self._arrays, betas, *self._scratch, *members)
        return log_ratios[: self._size]

    def select(self, parents: np.ndarray) -> None:
        padded = np.resize(parents, len(self._log_weights))
        self._columns = self._columns.take(padded, axis=1)
        self._log_weights = self._log_weights[padded]
