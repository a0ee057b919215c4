"""The engines that move one replica at a time. Between them they take any model."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bornbench.kernels.block_draws import BlockPlan
from bornbench.kernels.block_plans import Neighbours
from bornbench.kernels.clusters import PottsTerms, new_forest
from bornbench.kernels.exchange import Ladders
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.rung_moves import (
    LEAST_BETA,
    BlockMove,
    ClusterMove,
    SiteMove,
    temper_in_turn,
)
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.mrf.scaling import scaled_tables
from bornbench.samplers import block_plans
from bornbench.samplers.replicas.ladder import ReplicaEngine
from bornbench.samplers.tuned_block_gibbs import LARGEST_BLOCK, Partitions, TunedBlockGibbs

_BUDGET_COST = 9e10
MAX_BLOCK = 1024
# Table entries kept between visits: on one rung, and on all together.
_KEPT_ON_A_RUNG, _KEPT_ON_A_LADDER = 2**21, 2**25


@dataclass(frozen=True, eq=False)
class ScalarEngine(ReplicaEngine):
    """An engine with a move for `kernels.rung_moves`."""

    @property
    @abstractmethod
    def step_cost(self) -> float:
        """Roughly the nanoseconds of one replica's move, from counts of what it reads."""

    @abstractmethod
    def _move(self, betas: np.ndarray, state: np.ndarray) -> SiteMove | BlockMove | ClusterMove:
        """The move laid out for these rungs. `state` is any possible one."""

    @property
    def update_budget(self) -> float:
        return _BUDGET_COST / self.step_cost * max(1, len(self.model.free_variables))

    def run(
        self,
        states: np.ndarray,
        ladders: Ladders,
        counts: SweepCounts,
        rng: np.random.Generator,
        out: np.ndarray,
    ) -> int:
        move, values = self._move(ladders.betas, states[0]), states.astype(np.uint32)
        steps, log_weights = (counts.burn_in, counts.thin), np.empty(len(states))
        temper_in_turn(move, ladders, *steps, rng, values, log_weights, out.view(np.uint8))
        states[:] = values
        sweeps = (counts.burn_in + counts.draws * counts.thin) * len(states)
        return sweeps * len(self.model.free_variables)

    @cached_property
    def _graph(self) -> Incidence:
        return incidence_of(self.model)


@dataclass(frozen=True, eq=False)
class SiteEngine(ScalarEngine):
    """A step is a Gibbs sweep, one variable at a time."""

    moves = ("sweeps",)

    @cached_property
    def step_cost(self) -> float:
        model = self.model
        states = model.cardinalities[model.free_variables].sum()
        return float(50 + 6 * states + 1.5 * model.cardinalities[model.scopes].sum())

    def _move(self, betas: np.ndarray, state: np.ndarray) -> SiteMove:
        model = self.model
        scratch = np.empty(model.n_factors, np.uint32), np.empty(model.cardinalities.max())
        return SiteMove(self._graph, model.free_variables.astype(np.uint32), *scratch)


@dataclass(frozen=True, eq=False)
class BlockEngine(ScalarEngine):
    """A step draws each block of one of `TunedBlockGibbs`'s partitions exactly.

    A block may hold the whole model, whose draws are then independent.

    Args:
        max_table: The most entries in a table that drawing a block needs.
        max_block: The most variables in a block.
    """

    max_table: int
    max_block: int = MAX_BLOCK

    moves = ("blocks",)

    @property
    def is_exact(self) -> bool:
        """Whether no block borders another, so that one step gives an independent draw."""
        return not self._usual_plan.borders.offsets[-1]

    @cached_property
    def step_cost(self) -> float:
        plan, model = self._usual_plan, self.model
        buckets = plan.buckets
        links = np.bincount(model.scopes, minlength=model.n)[buckets.variables]
        elimination = 20 + 12 * links + buckets.sizes * (2 + links / 2)
        is_rebuilt = np.repeat(plan.key_offsets < 0, np.diff(buckets.offsets))
        total = (10 + 2 * buckets.widths + is_rebuilt * elimination).sum()
        return float(50 + 2 * len(model.scopes) + total / (len(self._partitions.offsets) - 1))

    def _move(self, betas: np.ndarray, state: np.ndarray) -> BlockMove:
        model, rungs = self.model, len(betas)
        plan = self._plan(min(_KEPT_ON_A_RUNG, _KEPT_ON_A_LADDER // rungs))
        work, relative = block_plans.new_workspace(model, plan), scaled_tables(model)[1]
        weights = np.empty((rungs, len(relative)))
        for row, beta in zip(weights, betas, strict=True):
            row[:] = block_plans.plain_weights(max(beta, LEAST_BETA) * relative)
        return BlockMove(
            graph=self._graph,
            plan=plan,
            work=work,
            partition_offsets=self._partitions.offsets,
            entries=np.empty(model.n_factors, np.uint32),
            weights=weights,
            tables=np.empty((rungs, len(work.tables))),
            kept_at=np.zeros((rungs, len(work.kept_at)), work.kept_at.dtype),
            unused=np.full(rungs, len(work.messages)),
        )

    def _plan(self, max_kept: int) -> BlockPlan:
        buckets = self._partitions.buckets
        return block_plans.plan_blocks(self.model, self._graph, self._neighbours, buckets, max_kept)

    @cached_property
    def _usual_plan(self) -> BlockPlan:
        return self._plan(_KEPT_ON_A_RUNG)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return block_plans.neighbours_of(self.model, self._graph)

    @cached_property
    def _partitions(self) -> Partitions:
        most = min(self.max_block, LARGEST_BLOCK)
        grower = TunedBlockGibbs(max_block=most, max_table=self.max_table)
        return grower.grow(self.model, self._graph, self._neighbours)


@dataclass(frozen=True, eq=False)
class ClusterEngine(ScalarEngine):
    """A step is one of Swendsen and Wang's.

    Args:
        potts: The model's fields and couplings.
    """

    potts: PottsTerms

    moves = ("swendsen_wang",)

    @property
    def step_cost(self) -> float:
        potts = self.potts
        changes = np.count_nonzero(np.diff(np.abs(potts.couplings)))  # each takes an exponential
        fields = 6 * potts.fields.size if potts.has_fields else 0
        return float(50 + 3 * self.model.n + 3 * len(potts.edges) + 10 * changes + fields)

    def _move(self, betas: np.ndarray, state: np.ndarray) -> ClusterMove:
        potts = self.potts
        known = potts.couplings @ (state[potts.edges[:, 0]] == state[potts.edges[:, 1]])
        if potts.has_fields:
            known += potts.fields[np.arange(len(state)), state].sum()
        return ClusterMove(potts, new_forest(potts), float(self.model.log_weight(state) - known))
