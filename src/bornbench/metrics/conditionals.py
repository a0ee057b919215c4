"""The law of each variable given the rest, at some of a run's draws. It needs no Z."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bornbench.kernels.weighing import add_conditional_logits
from bornbench.mrf.model import MRF, offsets_of

_LOOKUP_BUDGET = 2**29
_MAX_VALUES = 2**23
_LEAST_PROBES = 16
_BATCH = 256
_BLOCK_VALUES = 2**16  # tempered at once, so that they stay in cache
_CLUSTER_PROBES, _RIGID = 512, 0.2


class Law(NamedTuple):
    """The conditionals under P^beta.

    `scores` and `information` are each probe's first and minus second derivative in beta of the
    log pseudo-likelihood.
    """

    probabilities: np.ndarray
    scores: np.ndarray
    information: np.ndarray


def probe_stride(model: MRF, count: int) -> int:
    """How far apart to take probes from `count` draws, to bound the time and memory."""
    lookups = int(model.cardinalities[model.scopes].sum()) + 1
    affordable = min(_LOOKUP_BUDGET // lookups, _MAX_VALUES // int(model.cardinalities.sum()))
    return -(-count // max(_LEAST_PROBES, affordable))


def rigid_clusters(model: MRF, probes: np.ndarray) -> np.ndarray | None:
    """Each variable's leader, the least of those that it moves with; None if all move alone.

    An edge is rigid if its ends differ, or two bits agree, far less often than in unrelated probes.
    """
    sizes = model.cardinalities[model.edges]
    edges = model.edges[sizes[:, 0] == sizes[:, 1]]
    count = min(_CLUSTER_PROBES, max(_LEAST_PROBES, _MAX_VALUES // max(1, len(edges))))
    columns = probes[:: -(-len(probes) // count)].T
    one, other = columns[edges[:, 0]], columns[edges[:, 1]]
    seen, unrelated = (
        (one != each).mean(axis=1) for each in (other, np.roll(other, other.shape[1] // 2, axis=1))
    )
    opposed = (model.cardinalities[edges[:, 0]] == 2) & (seen > 0.5)
    seen, unrelated = (np.where(opposed, 1 - each, each) for each in (seen, unrelated))
    if not (rigid := (unrelated > _RIGID) & (seen < _RIGID * unrelated)).any():
        return None
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(rigid.sum()), edges[rigid].T), shape=(model.n, model.n))
    labels = csgraph.connected_components(graph, directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels]


class Conditionals:
    """At the possible states `probes[probe, variable]`.

    Given `leaders`, each variable keeps its distance from its leader's state, so that clusters move
    as one: where couplings are strong, no variable can move alone, and its own law tests nothing.
    Arrays have a column for each probe, and a row for each leading `variable[row]` in `state[row]`.
    """

    def __init__(self, model: MRF, probes: np.ndarray, leaders: np.ndarray | None = None) -> None:
        self.model, self.columns = model, np.ascontiguousarray(probes.T)
        self.leaders = np.arange(model.n) if leaders is None else leaders
        self.shifts = np.zeros_like(self.columns)
        if leaders is not None:
            distances = self.columns.astype(np.int32) - self.columns[leaders]
            self.shifts[:] = distances % model.cardinalities[:, None]
        # Variables of one cardinality lie together, so that their rows are one regular block.
        order = np.unique(self.leaders)
        order = order[np.argsort(model.cardinalities[order], kind="stable")]
        sizes, first_rows = model.cardinalities[order], np.empty(model.n, np.int64)
        first_rows[order] = offsets_of(sizes)[:-1]
        self._first_rows = first_rows[self.leaders]
        self.variable = np.repeat(order, sizes)
        self.state = np.arange(len(self.variable)) - first_rows[self.variable]
        distinct, counts = np.unique(sizes, return_counts=True)
        ends = offsets_of(distinct * counts)
        steps = distinct * np.maximum(1, _BLOCK_VALUES // (distinct * self.count))
        self._blocks = [
            (slice(first, min(first + step, end)), size)
            for start, end, step, size in zip(ends[:-1], ends[1:], steps, distinct, strict=True)
            for first in range(start, end, step)
        ]
        self._gains = self._gains_of_moves()
        self._forbidden = np.isneginf(self._gains)
        self._gains[self._forbidden] = 0

    @property
    def count(self) -> int:
        return self.columns.shape[1]

    @cached_property
    def untempered(self) -> Law:
        return self.tempered(1.0)

    def tempered(self, beta: float) -> Law:
        """The conditionals of the model raised to this power."""
        probabilities = np.float32(beta) * self._gains
        probabilities[self._forbidden] = -np.inf
        scores, information = np.zeros((2, self.count))
        for rows, size in self._blocks:
            shape = -1, size, self.count
            chances, gains = probabilities[rows].reshape(shape), self._gains[rows].reshape(shape)
            chances -= chances.max(axis=1, keepdims=True)
            np.exp(chances, out=chances)
            chances /= chances.sum(axis=1, keepdims=True)
            means = np.einsum("vsk,vsk->vk", chances, gains)
            deviations = np.square(gains - means[:, None])
            scores -= means.sum(axis=0)
            information += np.einsum("vsk,vsk->k", chances, deviations)
        return Law(probabilities, scores, information)

    def _gains_of_moves(self) -> np.ndarray:
        """The change in log weight if a row's variable alone took the row's state."""
        model, gains = self.model, np.empty((len(self.variable), self.count), np.float32)
        for start in range(0, self.count, _BATCH):
            columns, shifts = (
                np.ascontiguousarray(each[:, start : start + _BATCH])
                for each in (self.columns, self.shifts)
            )
            width, rows = columns.shape[1], self._first_rows
            logits, scratch = np.zeros((len(gains), width)), np.empty((2, width), np.uint32)
            add_conditional_logits(
                model.terms, model.cardinalities, columns, shifts, rows, scratch, logits
            )
            own = logits.take((rows[:, None] + columns) * width + np.arange(width))
            gains[:, start : start + _BATCH] = logits - own[self.variable]
        return gains
