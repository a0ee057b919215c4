"""The engine for binary pairwise models."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bornbench.kernels.exchange import Ladders
from bornbench.kernels.lane_replicas import (
    LANES,
    Bonds,
    Lanes,
    Overlaps,
    SiteGraph,
    colour_greedily,
    temper_lanes,
)
from bornbench.mrf.model import MRF, offsets_of
from bornbench.mrf.pairwise import Pairwise, as_pairwise
from bornbench.mrf.pairwise_sweeps import MAX_LOCKSTEP_FIELD, PairwiseSweeps, SweepCounts, new_noise
from bornbench.samplers.replicas.ladder import ReplicaEngine

# Rough costs in nanoseconds, which set the default budget.
_BUDGET, _VISIT_COST, _NEIGHBOUR_COST, _HOUDAYER_COST = 9e10, 0.4, 0.02, 0.5
_WOLFF_NEIGHBOUR_COST = 1.5
# From the cubic lattice's mean degree on, one cluster spans the model and the move gains nothing.
_HOUDAYER_DEGREE, _HOUDAYER_INTERVAL = 6, 3
_HOUDAYER_SHARE = 0.4  # of the rungs, from the coldest: on the rest, sweeps do as well
_NO_FIELD = 1e-12  # as a share of a variable's couplings: rounding


@dataclass(frozen=True, eq=False)
class LaneEngine(ReplicaEngine):
    """Gibbs sweeps of many replicas at once, in vector lanes. Build one with `of`.

    With no field, a step also flips each whole replica with chance 1/2.

    Args:
        pairwise: The model's terms.
        houdayer_interval: The steps from one Houdayer move to the next, or 0 for none. Each chain
            then has a second ladder of its own, so that the chains stay independent.
        wolff_clusters: How many a step flips on the coldest rung. The model must have no field
            and no frustration.
    """

    pairwise: Pairwise
    houdayer_interval: int = 0
    wolff_clusters: int = 0

    @classmethod
    def of(cls, model: MRF) -> "LaneEngine | None":
        """None unless the model is binary, pairwise and within reach of float32."""
        if (pairwise := as_pairwise(model)) is None:
            return None
        free = np.isfinite(pairwise.fields)
        reach = np.abs(pairwise.fields) + _sums(pairwise, np.abs(pairwise.couplings))
        fits = free.any() and reach[free].max() <= MAX_LOCKSTEP_FIELD
        return cls(model, pairwise) if fits else None

    @property
    def moves(self) -> tuple[str, ...]:  # type: ignore[override]
        used = {
            "sweeps": True,
            "flip": self._graph.symmetric,
            "houdayer": self.houdayer_interval,
            "wolff": self.wolff_clusters,
        }
        return tuple(name for name in used if used[name])

    @property
    def copies(self) -> int:
        return 2 if self.houdayer_interval else 1

    @property
    def is_sparse(self) -> bool:
        return self._degree < _HOUDAYER_DEGREE

    @property
    def update_budget(self) -> float:
        if self.wolff_clusters:
            return _BUDGET / (_WOLFF_NEIGHBOUR_COST * (1 + self._degree))
        clusters = _HOUDAYER_COST if self.is_sparse else 0
        return _BUDGET / (_VISIT_COST + _NEIGHBOUR_COST * self._degree + clusters)

    def for_ladder(self) -> "LaneEngine":
        return replace(self, houdayer_interval=_HOUDAYER_INTERVAL) if self.is_sparse else self

    def fitting_rungs(self, rungs: int, chains: int) -> int:
        return -(-rungs * chains // LANES) * LANES // chains

    def run(
        self,
        states: np.ndarray,
        ladders: Ladders,
        counts: SweepCounts,
        rng: np.random.Generator,
        out: np.ndarray,
    ) -> int:
        graph, chains, rungs = self._graph, len(out), len(ladders.betas)
        words = -(-chains * rungs // LANES)  # for each copy
        first = np.add.outer(np.arange(chains) * rungs, np.arange(self.copies) * words * LANES)
        places = np.add.outer(first.ravel(), np.arange(rungs))
        values = np.zeros((self.copies * words * LANES, len(graph.variables)), np.uint8)
        values[places] = states[:, graph.variables][ladders.holders]
        betas = np.zeros(len(values), np.float32)
        betas[places] = ladders.betas
        lanes = Lanes(
            _packed(values),
            first.ravel(),
            betas,
            np.empty(len(values)),
            np.empty(len(states)),
            np.empty(rungs, np.int64),
            np.empty(self.copies * words, np.uint32),
            *new_noise(rng),
        )
        if len(graph.variables) < self.model.n:
            out[:] = states[0]
        overlaps = self._overlaps(betas[: words * LANES] >= betas[int(_HOUDAYER_SHARE * rungs)])
        moves = overlaps, self._bonds(ladders.betas[0])
        flips = temper_lanes(graph, lanes, *moves, ladders, counts.burn_in, counts.thin, rng, out)
        values = _unpacked(lanes.bits)[places.ravel()]
        states[np.ix_(ladders.holders.ravel(), graph.variables)] = values
        sweeps = (counts.burn_in + counts.draws * counts.thin) * len(states)
        return sweeps * len(graph.variables) + flips

    @property
    def _degree(self) -> float:
        return 2 * np.count_nonzero(self.pairwise.couplings) / self.model.n

    def _overlaps(self, taking_part: np.ndarray) -> Overlaps:
        n = len(self._graph.variables)
        scratch = (np.zeros(size, np.uint32) for size in (n, n, 2 ** n.bit_length()))
        return Overlaps(self.houdayer_interval, _packed(taking_part[:, None]).ravel(), *scratch)

    def _bonds(self, beta: float) -> Bonds:
        graph = self._graph
        strengths = beta / 2 * np.abs(graph.weights if self.wolff_clusters else graph.weights[:0])
        with np.errstate(divide="ignore"):
            log_odds = (strengths + np.log(-np.expm1(-strengths))).astype(np.float32)
        return Bonds(self.wolff_clusters, log_odds, np.empty(len(graph.variables) + 1, np.uint32))

    @cached_property
    def _graph(self) -> SiteGraph:
        (fields, edges, couplings), n = self.pairwise, self.model.n
        free, fixed_ones = np.isfinite(fields), fields == np.inf
        pulls = couplings[:, None] * fixed_ones[edges[:, ::-1]]
        fields = fields + np.bincount(edges.ravel(), pulls.ravel(), n)
        kept = free[edges].all(axis=1) & (couplings != 0)
        inner = Pairwise(fields, edges[kept], couplings[kept])
        spin_fields = fields + _sums(inner, inner.couplings) / 2
        has_field = np.abs(spin_fields) > _NO_FIELD * _sums(inner, np.abs(inner.couplings))

        variables = _sweep_order(inner)
        variables = variables[free[variables]]
        sites = np.empty(n, np.int64)
        sites[variables] = np.arange(len(variables))
        here, there = sites[inner.edges].ravel(), sites[inner.edges[:, ::-1]].ravel()
        lists = 2 * here + (there > here)
        slots = np.argsort(lists, kind="stable")
        return SiteGraph(
            variables.astype(np.uint32),
            fields[variables].astype(np.float32),
            offsets_of(np.bincount(lists, minlength=2 * len(variables))).astype(np.uint64),
            there[slots].astype(np.uint32),
            inner.couplings[slots // 2].astype(np.float32),
            float(self.model.log_weight(fixed_ones.astype(np.uint8))),
            not has_field[free].any(),
        )


def _sums(model: Pairwise, by_edge: np.ndarray) -> np.ndarray:
    """The sum over each variable's edges."""
    return np.bincount(model.edges.ravel(), by_edge.repeat(2), len(model.fields))


def _sweep_order(model: Pairwise) -> np.ndarray:
    """By colour, so that no update waits for the last, and by degree, which branches predict."""
    lists, n = PairwiseSweeps.of(model), len(model.fields)
    colours = np.zeros(n, np.int64)
    colour_greedily(lists.offsets, lists.neighbours, np.full(n, -1), colours)
    return np.lexsort([np.diff(lists.offsets), colours])


def _packed(values: np.ndarray) -> np.ndarray:
    """`values[lane, site]` as `bits[word, site]`."""
    by_word = values.reshape(-1, LANES, values.shape[1]).transpose(0, 2, 1)
    return np.ascontiguousarray(np.packbits(by_word, 2, bitorder="little")).view("<u4")[..., 0]


def _unpacked(bits: np.ndarray) -> np.ndarray:
    by_word = np.unpackbits(bits[..., None].view(np.uint8), 2, bitorder="little")
    return by_word.transpose(0, 2, 1).reshape(-1, bits.shape[1])
