"""Block Gibbs sampling over maximal cliques."""

from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

import numpy as np

from bornbench.kernels.block_plans import Neighbours, plan_given_blocks
from bornbench.kernels.couplings import mark_triangles
from bornbench.mrf.cliques import maximal_cliques
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF, offsets_of
from bornbench.samplers import block_plans
from bornbench.samplers.base import Draw, MarkovChain
from bornbench.samplers.blocks import block_scan, random_scan


@dataclass(frozen=True, kw_only=True)
class BlockGibbs(MarkovChain):
    """A step redraws one maximal clique of the free variables, chosen uniformly.

    Blocking follows Jensen, Kjærulff and Kong (1995). The arguments are `MarkovChain`'s.
    """

    in_turn: ClassVar[bool] = False

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        if not len(model.free_variables):
            return random_scan(self, model)
        graph = incidence_of(model)
        neighbours = block_plans.neighbours_of(model, graph)
        sizes, members = self._blocks(model, neighbours)
        if sizes.max() >= block_plans.MAX_KEPT_ENTRIES.bit_length():
            raise block_plans.too_large(sizes.max())
        buckets = block_plans.new_buckets(offsets_of(sizes), len(members), sizes.max() - 1)
        buckets.variables[:] = members
        scratch = block_plans.new_scratch(model.n)
        plan_given_blocks(neighbours, graph.cardinalities, buckets, scratch)
        plan = block_plans.plan_blocks(model, graph, neighbours, buckets)
        return block_scan(self, model, graph, plan, np.arange(len(sizes) + 1), self.in_turn)

    def _blocks(self, model: MRF, neighbours: Neighbours) -> tuple[np.ndarray, np.ndarray]:
        return _free_cliques(model, neighbours)

    def random_scan_blocks(self, model: MRF) -> list[list[int]] | None:
        if self.in_turn:
            return None
        if not len(model.free_variables):
            return []
        sizes, members = _free_cliques(model, block_plans.neighbours_of(model, incidence_of(model)))
        return [block.tolist() for block in np.split(members, sizes.cumsum()[:-1])]


def _free_cliques(model: MRF, neighbours: Neighbours) -> tuple[np.ndarray, np.ndarray]:
    """The cliques' sizes, and their variables end to end."""
    degrees = np.diff(neighbours.offsets)
    arcs = np.column_stack([np.repeat(np.arange(model.n), degrees), neighbours.variables])
    in_triangle = np.zeros(len(arcs), bool)
    mark_triangles(neighbours, np.full(model.n, -1), in_triangle)
    # An edge in no triangle is a clique by itself: only the rest need the much slower search.
    upward = arcs[:, 0] < arcs[:, 1]
    pairs, rest = arcs[upward & ~in_triangle], arcs[upward & in_triangle]
    variables = np.unique(rest)
    cliques = maximal_cliques(len(variables), np.searchsorted(variables, rest))
    alone = model.free_variables[degrees[model.free_variables] == 0]
    sizes = np.repeat([1, 2], [len(alone), len(pairs)])
    return (
        np.concatenate([sizes, np.fromiter(map(len, cliques), np.int64)]),
        np.concatenate([alone, pairs.ravel(), variables[np.fromiter(chain(*cliques), np.int64)]]),
    )
