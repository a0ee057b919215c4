"""Gibbs sweeps of binary pairwise models: two methods for one chain law, and the choice of one."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bornbench.kernels import pairwise_sweeps as kernels
from bornbench.kernels.random import seed_streams
from bornbench.kernels.vectors import aligned_zeros
from bornbench.mrf.model import offsets_of
from bornbench.mrf.pairwise import Pairwise

# The largest field at which rounding, in float32 and in 30-bit integers, stays near 1e-4.
MAX_LOCKSTEP_FIELD = 2.0**11
MAX_FIELD = 2.0**17

_CERTAIN = 64.0  # log-odds beyond the reach of any noise
_NOISE_SIZE = 2048
_DENSE_FILL = 1 / 10  # from here on, whole rows of couplings are quicker than lists

# Rough costs in nanoseconds. They decide which method runs, never what it samples.
_LOCKSTEP_COSTS = {4: (5.0, 0.7), 8: (8.0, 0.7), 16: (14.0, 0.9), 32: (27.0, 1.3)}
_VISIT_COST, _FLIP_COST, _LIST_ENTRY_COST, _ROW_ENTRY_COST = 1.0, 15.0, 0.7, 0.06
_PILOT_SWEEPS = 8


class SweepCounts(NamedTuple):
    """Sweeps to discard, draws to keep, and sweeps for each draw."""

    burn_in: int
    draws: int
    thin: int


@dataclass(frozen=True, eq=False)
class PairwiseSweeps:
    """A model laid out for sweeping. `reach[i]` bounds the size of variable i's field."""

    fields: np.ndarray
    offsets: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    reach: np.ndarray

    @classmethod
    def of(cls, model: Pairwise) -> "PairwiseSweeps":
        n, ends = len(model.fields), model.edges.ravel()
        offsets = offsets_of(np.bincount(ends, minlength=n))
        neighbours, weights = np.empty(len(ends), np.uint32), np.empty(len(ends))
        kernels.fill_adjacency(model.edges, model.couplings, offsets.copy(), neighbours, weights)
        pull = np.bincount(neighbours, np.abs(weights), n)
        fields = np.clip(model.fields, -pull - _CERTAIN, pull + _CERTAIN)
        return cls(fields, offsets.astype(np.uint64), neighbours, weights, pull + np.abs(fields))

    @property
    def n(self) -> int:
        return len(self.fields)

    def prefers_lockstep(self, chains: int, rng: np.random.Generator) -> bool:
        """Lockstep pays for every neighbour at every update, the other method only at a flip.

        Flips are counted in a short run rather than timed, so a seed always gives the same draws.
        """
        if self.reach.max() > MAX_LOCKSTEP_FIELD:
            return False
        lockstep_cost = min(self._lockstep_costs(chains).values())
        if lockstep_cost < 1.5 * _VISIT_COST:
            return True
        start = np.zeros((1, self.n), np.uint8)
        settled, _ = self.follow_flips(start, SweepCounts(0, 1, _PILOT_SWEEPS), rng)
        _, flips = self.follow_flips(settled[:, 0], SweepCounts(0, 1, _PILOT_SWEEPS), rng)
        spread_cost = self._row_length * _ROW_ENTRY_COST or self._degree * _LIST_ENTRY_COST
        flip_rate = flips / (_PILOT_SWEEPS * self.n)
        return lockstep_cost < _VISIT_COST + flip_rate * (_FLIP_COST + spread_cost)

    def lockstep(
        self, starts: np.ndarray, schedule: SweepCounts, rng: np.random.Generator
    ) -> np.ndarray:
        """The draws, from chains that run side by side in vector lanes."""
        costs = self._lockstep_costs(len(starts))
        width = min(costs, key=costs.__getitem__)
        sweep = kernels.lockstep_kernel(width)
        model = self.fields.astype(np.float32), self.offsets, self.neighbours
        weights = self.weights.astype(np.float32)
        values = aligned_zeros(self.n * width, np.float32).reshape(self.n, width)
        states = np.empty((len(starts), schedule.draws * self.n), np.uint8)
        # The spare 64 bytes keep the planes off each other's cache sets.
        planes = np.empty((-(-width // 8), states.shape[1] + 64), np.uint8)
        streams, noise = new_noise(rng)
        for first in range(0, len(starts), width):
            group = starts[first : first + width]
            values[:, : len(group)] = group.T
            sweep(*model, weights, values, streams, noise, tuple(schedule), planes)
            kernels.unpack_planes(planes, states[first : first + width])
        return states.reshape(len(starts), schedule.draws, self.n)

    def follow_flips(
        self, starts: np.ndarray, schedule: SweepCounts, rng: np.random.Generator
    ) -> tuple[np.ndarray, int]:
        """The draws, from chains that run one after another, and the number of flips."""
        units, fields, weights = self._in_integers
        couplings = self.offsets, self.neighbours, weights, self._row_length
        size = len(starts) * schedule.draws * self.n
        states = np.empty(size + kernels.BLOCK, np.uint8)
        streams, noise = new_noise(rng)
        sums = aligned_zeros(len(units), np.int32)
        blocks = np.empty(len(units) // kernels.BLOCK, np.int64)
        starts = np.ascontiguousarray(starts)
        flips = kernels.follow_flips(
            units, fields, couplings, starts, sums, blocks, streams, noise, tuple(schedule), states
        )
        return states[:size].reshape(len(starts), schedule.draws, self.n), flips

    @property
    def _degree(self) -> float:
        return len(self.neighbours) / self.n

    @property
    def _row_length(self) -> int:
        """The length of a row of the dense coupling matrix, or 0 if lists serve better."""
        return _round_up(self.n, kernels.ROW_STEP) if self._degree >= _DENSE_FILL * self.n else 0

    def _lockstep_costs(self, chains: int) -> dict[int, float]:
        """The cost of one update, for each width of vector."""
        return {
            width: (per_variable + per_neighbour * self._degree)
            * _round_up(chains, width)
            / (width * chains)
            for width, (per_variable, per_neighbour) in _LOCKSTEP_COSTS.items()
        }

    @cached_property
    def _in_integers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(units, fields, weights), each term counted in the unit of the field that it enters."""
        units = aligned_zeros(_round_up(self.n, kernels.BLOCK), np.float32)
        units[: self.n] = np.maximum(self.reach, 1) * 2.0**-30
        fields = np.rint(self.fields / units[: self.n]).astype(np.int32)
        weights = np.rint(self.weights / units[self.neighbours]).astype(np.int32)
        if not self._row_length:
            return units, fields, weights
        matrix = aligned_zeros(self.n * self._row_length, np.int32)
        degrees = np.diff(self.offsets).astype(np.int64)
        matrix[np.repeat(np.arange(self.n) * self._row_length, degrees) + self.neighbours] = weights
        return units, fields, matrix


def new_noise(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The generators' states, and the buffer that they fill with logistic noise."""
    return seed_streams(rng), aligned_zeros(_NOISE_SIZE, np.float32)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
