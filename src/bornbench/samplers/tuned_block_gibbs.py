"""Block Gibbs sampling over blocks grown along the strongest couplings.

A pair's strength is the mean absolute log cross-ratio of the factors that it shares. A block starts
at the most strongly coupled variable left and keeps taking its most strongly coupled neighbour,
passing over any that needs too large a table. Couplings that one partition cuts count double in the
next, so the seams move.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bornbench.errors import InputError, require_at_least
from bornbench.kernels.block_plans import Buckets, Neighbours, grow_blocks
from bornbench.kernels.couplings import measure_couplings
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.tree_draws import run_trees
from bornbench.metrics.spectral_gap import Transitions
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise import Pairwise, as_pairwise
from bornbench.mrf.pairwise_sweeps import PairwiseSweeps
from bornbench.mrf.scaling import factor_peaks
from bornbench.mrf.starts import scattered_starts
from bornbench.samplers import block_plans
from bornbench.samplers.base import Draw, Draws, MarkovChain
from bornbench.samplers.blocks import block_scan, random_scan
from bornbench.samplers.transitions import gibbs_transitions

LARGEST_BLOCK = 100_000
MAX_PARTITIONS = 64
MAX_BUCKETS = 2**25

_DEFAULT_PARTITIONS = 8
_DEFAULT_BUCKETS = 2**20
_DEFAULT_BLOCK = 256
_DEFAULT_TABLE = 256
_LARGEST_DEFAULT_TABLE = 1024
# With this table, binary blocks are trees: the default for pairwise models past any size below.
_TREE_TABLE = 4
_MOST_FOR_WIDE_BLOCKS = 4096
_MOST_EDGES_FOR_WIDE_BLOCKS = 8192
_MOST_DEGREE_FOR_WIDE_BLOCKS = 48
# Blocks are seeded, and so drawn, this many variables at a time, whose factors stay in cache.
_TILE = 1024
# After each partition, the couplings that it cut count this many times more, so seams move.
_SPLIT_BONUS = 2.0
_WEAKEST = 1e-9


class Partitions(NamedTuple):
    """Several ways to split the free variables into blocks."""

    buckets: Buckets
    offsets: np.ndarray  # partition p has the blocks offsets[p]:offsets[p + 1]


@dataclass(frozen=True, kw_only=True)
class TunedBlockGibbs(MarkovChain):
    """Blocked Gibbs sampling (Jensen, Kjærulff and Kong 1995) over strongly coupled blocks.

    A step picks one of several partitions of the free variables and redraws all its blocks.

    Args:
        max_block: The most variables in a block. By default 256, or half the free variables if
            that is fewer, so that the sampler stays a Markov chain.
        max_table: The most entries in a table that drawing a block needs. By default 256, or up to
            1,024 if a pair of variables needs that, or 4 for a large or dense binary pairwise
            model, whose blocks are then trees.
        partitions: By default 8, or as few as 2 for very small and very large models.
    """

    max_block: int | None = None
    max_table: int | None = None
    partitions: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, limit in (
            ("max_block", LARGEST_BLOCK),
            ("max_table", block_plans.MAX_REBUILT_TABLE),
            ("partitions", MAX_PARTITIONS),
        ):
            if (value := getattr(self, name)) is not None:
                require_at_least(1, **{name: value})
                if value > limit:
                    raise InputError(f"{name} must be at most {limit:,}, not {value:,}.")

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        if not len(model.free_variables):
            return random_scan(self, model)
        graph = incidence_of(model)
        neighbours = block_plans.neighbours_of(model, graph)
        buckets, offsets = self.grow(model, graph, neighbours)
        if self._table_limit(model) == _TREE_TABLE and (pairs := as_pairwise(model)):
            return self._tree_scan(model, pairs, buckets, offsets)
        plan = block_plans.plan_blocks(model, graph, neighbours, buckets)
        return block_scan(self, model, graph, plan, offsets)

    def blocks(self, model: MRF) -> list[list[list[int]]]:
        """The blocks of each partition, for inspection."""
        graph = incidence_of(model)
        buckets, offsets = self.grow(model, graph, block_plans.neighbours_of(model, graph))
        blocks = [sorted(block.tolist()) for block in np.split(buckets.variables, buckets.offsets)]
        return [blocks[first + 1 : last + 1] for first, last in pairwise(offsets)]

    def transitions(self, model: MRF, rng: np.random.Generator) -> Transitions:
        return gibbs_transitions(model, self.blocks(model) if len(model.free_variables) else [])

    def _table_limit(self, model: MRF) -> int:
        free = model.free_variables
        if self.max_table:
            return self.max_table
        most_edges = min(_MOST_EDGES_FOR_WIDE_BLOCKS, _MOST_DEGREE_FOR_WIDE_BLOCKS * len(free) // 2)
        is_large = len(free) > _MOST_FOR_WIDE_BLOCKS or len(model.edges) > most_edges
        if is_large and as_pairwise(model):
            return _TREE_TABLE
        pair_table = int(model.cardinalities[free].max(initial=1)) ** 2
        return min(max(_DEFAULT_TABLE, pair_table), _LARGEST_DEFAULT_TABLE)

    def _tree_scan(self, model: MRF, pairs: Pairwise, trees: Buckets, offsets: np.ndarray) -> Draw:
        rows = PairwiseSweeps.of(pairs)
        terms = rows.fields, rows.offsets, rows.neighbours, rows.weights
        steps = self.chains * self.steps_per_chain

        def draw(rng: np.random.Generator) -> Draws:
            states = scattered_starts(model, self.chains, rng).astype(np.uint32)
            out = np.empty((self.chains, self.draws, model.n), np.uint8)
            work = np.empty((np.diff(trees.offsets).max(), 3))
            run_trees(terms, trees, offsets, work, self.burn_in, self.thin, rng, states, out)
            return Draws(out, steps * len(model.free_variables))

        return draw

    def grow(self, model: MRF, graph: Incidence, neighbours: Neighbours) -> Partitions:
        """The blocks of every partition, as the kernels take them."""
        n, free = model.n, model.free_variables
        max_block = self.max_block or min(_DEFAULT_BLOCK, (len(free) + 1) // 2)
        max_table = self._table_limit(model)
        affordable = _DEFAULT_BUCKETS // max(1, len(free))
        partitions = self.partitions or max(2, min(_DEFAULT_PARTITIONS, len(free) // 5, affordable))
        if partitions * len(free) > MAX_BUCKETS:
            raise InputError(
                f"{partitions} partitions of {len(free):,} variables are too many: their product "
                f"may be at most {MAX_BUCKETS:,}. Lower sampler.partitions."
            )

        strengths = np.full(len(neighbours.variables), _WEAKEST)
        measure_couplings(graph, neighbours, factor_peaks(model), np.full(n, -1), strengths)
        owners = np.repeat(np.arange(n), np.diff(neighbours.offsets))

        count = partitions * len(free)
        width = max_table.bit_length() - 1
        buckets = block_plans.new_buckets(np.zeros(count + 1, np.int64), count, width)
        scratch = block_plans.new_scratch(n)
        offsets = [0]
        for _ in range(partitions):
            strongest = np.zeros(n)
            np.maximum.at(strongest, owners, strengths)
            seeds = free[np.lexsort((-strongest[free], np.arange(len(free)) // _TILE))]
            end = grow_blocks(
                neighbours,
                graph.cardinalities,
                buckets,
                scratch,
                strengths,
                seeds,
                max_block,
                float(max_table),
                offsets[-1],
                np.zeros(n),
                np.empty(n, np.int64),
            )
            offsets.append(end)
            block_of = np.searchsorted(buckets.offsets[: end + 1], scratch.bucket_of, "right")
            strengths[block_of[owners] != block_of[neighbours.variables]] *= _SPLIT_BONUS
        used = buckets._replace(offsets=buckets.offsets[: offsets[-1] + 1])
        return Partitions(used, np.array(offsets))
