"""Replicas of a model on a ladder of inverse temperatures, and the engine that moves them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bornbench.errors import InputError
from bornbench.kernels.exchange import Ladders
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.mrf.starts import scattered_starts

MAX_REPLICA_VALUES = 2**29
_MAX_SERIES_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class ReplicaEngine(ABC):
    """The moves within each rung. An engine holds no state, so one serves many runs.

    Args:
        model: The model at beta = 1. Its zeros are zeros on every rung, beta = 0 included.
    """

    model: MRF

    # What a step does. Each is logged as `move_<name>`.
    moves: ClassVar[tuple[str, ...]]

    @property
    def copies(self) -> int:
        """The ladders that each chain has. Draws come from the first of them."""
        return 1

    @property
    @abstractmethod
    def update_budget(self) -> float:
        """The updates that take about a minute and a half, judged from the model alone."""

    def for_ladder(self) -> "ReplicaEngine":
        """The engine to use once the model turns out to need more than one rung."""
        return self

    def fitting_rungs(self, rungs: int, chains: int) -> int:
        """The most rungs that take no longer than so many."""
        return rungs

    @abstractmethod
    def run(
        self,
        states: np.ndarray,
        ladders: Ladders,
        counts: SweepCounts,
        rng: np.random.Generator,
        out: np.ndarray,
    ) -> int:
        """Take the steps, each a move of every replica and then `kernels.exchange.exchange`.

        Args:
            states: `states[replica, variable]`, changed in place.
            ladders: `copies` for each chain, side by side. `betas[0]` need not be 1.
            counts: The steps to take.
            rng: The source of randomness.
            out: Takes the coldest rung's states, by chain, draw and variable.

        Returns:
            The number of updates.
        """


@dataclass(frozen=True, eq=False)
class Segment:
    """What some steps of tempering gave.

    Args:
        states: The coldest rung's draws, by chain, draw and variable.
        betas: The rungs.
        log_weights: `model.log_weight` by chain, draw and rung; of evenly spaced draws if many.
            Those of a chain's other ladders follow those of its first.
        round_trips: From the hottest rung to the coldest and back, over all chains.
        updates: Over all replicas.
    """

    states: np.ndarray
    betas: np.ndarray
    log_weights: np.ndarray
    round_trips: int
    updates: int

    @property
    def rejection_rates(self) -> np.ndarray:
        """Of swaps between each rung and the next. Their sum is the communication barrier."""
        gains = -np.diff(self.betas) * np.diff(self.log_weights)
        return -np.expm1(np.minimum(gains, 0)).mean(axis=(0, 1))


@dataclass(eq=False)
class Replicas:
    """Independent chains, each with a replica on every rung.

    Args:
        engine: What moves them.
        betas: The rungs, falling.
        states: By ladder, rung and variable.
        headings: By ladder and rung: how far each replica is on its round trip.
    """

    engine: ReplicaEngine
    betas: np.ndarray
    states: np.ndarray
    headings: np.ndarray

    @classmethod
    def scattered(
        cls, engine: ReplicaEngine, betas: np.ndarray, chains: int, rng: np.random.Generator
    ) -> Self:
        """Chains that start far apart."""
        _require_room(engine.model, chains * engine.copies * len(betas))
        starts = scattered_starts(engine.model, chains, rng).repeat(engine.copies, axis=0)
        states = starts[:, None].repeat(len(betas), axis=1)
        return cls(engine, np.array(betas, float), states, np.zeros(states.shape[:2], np.uint8))

    @property
    def chains(self) -> int:
        return len(self.states) // self.engine.copies

    def on(self, betas: np.ndarray) -> Self:
        """A copy on other rungs, each of which starts from the state of the nearest old one."""
        _require_room(self.engine.model, len(self.states) * len(betas))
        nearest = np.abs(np.subtract.outer(betas, self.betas)).argmin(axis=1)
        states, headings = self.states.take(nearest, axis=1), self.headings.take(nearest, axis=1)
        return replace(self, betas=np.array(betas, float), states=states, headings=headings)

    def advance(self, counts: SweepCounts, rng: np.random.Generator) -> Segment:
        """Go on from where the last call stopped."""
        (count, rungs, n), copies = self.states.shape, self.engine.copies
        rows = min(counts.draws, max(1, _MAX_SERIES_VALUES // (count * rungs)))
        ladders = Ladders(
            self.betas,
            np.arange(count * rungs).reshape(count, rungs),
            self.headings.ravel(),
            np.zeros(count, np.int64),
            np.zeros((count, rows, rungs)),
        )
        states = self.states.reshape(-1, n)
        out = np.empty((self.chains, counts.draws, n), states.dtype)
        updates = self.engine.run(states, ladders, counts, rng, out)
        self.states, self.headings = states[ladders.holders], ladders.headings[ladders.holders]
        round_trips = int(ladders.round_trips[::copies].sum())
        log_weights = ladders.series.reshape(self.chains, -1, rungs)
        return Segment(out, self.betas, log_weights, round_trips, updates)


def _require_room(model: MRF, replicas: int) -> None:
    if replicas * model.n > MAX_REPLICA_VALUES:
        raise InputError(
            f"{replicas:,} replicas of {model.n:,} variables are over the limit of "
            f"{MAX_REPLICA_VALUES:,} values. Lower sampler.chains, or use sampler=sweep_gibbs."
        )
