"""Block Gibbs sampling over blocks grown along the strongest couplings."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bornbench.errors import InputError, require_at_least
from bornbench.kernels.block_plans import Buckets, Neighbours, grow_blocks
from bornbench.kernels.couplings import measure_couplings
from bornbench.kernels.incidence import Incidence
from bornbench.mrf.model import MRF
from bornbench.samplers import block_plans
from bornbench.samplers.base import Draw
from bornbench.samplers.blocks import FactorChain, block_scan, random_scan
from bornbench.samplers.incidence import incidence_of

MAX_PARTITIONS = 64

_DEFAULT_BLOCK = 64
_DEFAULT_TABLE = 32
_LARGEST_DEFAULT_TABLE = 1024
# After each partition, the pairs that it split gain this weight on the ones that it joined.
_SPLIT_BONUS = 4.0
_WEAKEST = 1e-9


class _Partitions(NamedTuple):
    buckets: Buckets
    offsets: np.ndarray  # partition p has the blocks offsets[p]:offsets[p + 1]


@dataclass(frozen=True, kw_only=True)
class TunedBlockGibbs(FactorChain):
    """A step picks one of several partitions of the free variables and redraws all its blocks.

    So every free variable is redrawn once a step. A block has at most `max_block` variables: by
    default 64, or half the free variables if that is fewer, so that the sampler is always a Markov
    chain. Drawing it needs no table of over `max_table` entries: by default 32, or enough for a
    pair of the variables with the most states, up to 1,024.
    """

    max_block: int | None = None
    max_table: int | None = None
    partitions: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, limit in (
            ("max_block", 100_000),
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
        buckets, offsets = self._grow(model, graph, neighbours)
        plan = block_plans.plan_blocks(model, graph, neighbours, buckets)
        return block_scan(self, model, graph, plan, offsets)

    def blocks(self, model: MRF) -> list[list[list[int]]]:
        """The blocks of each partition, for inspection."""
        graph = incidence_of(model)
        buckets, offsets = self._grow(model, graph, block_plans.neighbours_of(model, graph))
        blocks = [sorted(block.tolist()) for block in np.split(buckets.variables, buckets.offsets)]
        return [blocks[first + 1 : last + 1] for first, last in pairwise(offsets)]

    def _grow(self, model: MRF, graph: Incidence, neighbours: Neighbours) -> _Partitions:
        n, free = model.n, model.free_variables
        max_block = self.max_block or min(_DEFAULT_BLOCK, (len(free) + 1) // 2)
        pair_table = int(model.cardinalities[free].max(initial=1)) ** 2
        max_table = self.max_table or min(max(_DEFAULT_TABLE, pair_table), _LARGEST_DEFAULT_TABLE)

        strengths = np.full(len(neighbours.variables), _WEAKEST)
        peaks = block_plans.factor_peaks(model)
        measure_couplings(graph, neighbours, peaks, np.full(n, -1), strengths)
        owners = np.repeat(np.arange(n), np.diff(neighbours.offsets))

        count = self.partitions * len(free)
        width = max_table.bit_length() - 1
        buckets = block_plans.new_buckets(np.zeros(count + 1, np.int64), count, width)
        scratch = block_plans.new_scratch(n, count)
        offsets = [0]
        for _ in range(self.partitions):
            strongest = np.zeros(n)
            np.maximum.at(strongest, owners, strengths)
            seeds = free[np.argsort(-strongest[free], kind="stable")]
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
        return _Partitions(used, np.array(offsets))
