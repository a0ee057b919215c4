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


class Conditionals:
    """At the possible states `probes[probe, variable]`.

    Arrays have a column for each probe, and a row for each `variable[row]` in `state[row]`.
    """

    def __init__(self, model: MRF, probes: np.ndarray) -> None:
        self.model, self.columns = model, np.ascontiguousarray(probes.T)
        sizes = model.cardinalities
        # Variables of one cardinality lie together, so that their rows are one regular block.
        order = np.argsort(sizes, kind="stable")
        self.first_rows = np.empty(model.n, np.int64)
        self.first_rows[order] = offsets_of(sizes[order])[:-1]
        self.variable = np.repeat(order, sizes[order])
        self.state = np.arange(len(self.variable)) - self.first_rows[self.variable]
        distinct, counts = np.unique(sizes, return_counts=True)
        ends = offsets_of(distinct * counts)
        self._blocks = list(zip(map(slice, ends, ends[1:]), distinct, strict=True))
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
            columns = np.ascontiguousarray(self.columns[:, start : start + _BATCH])
            width = columns.shape[1]
            logits, scratch = np.zeros((len(gains), width)), np.empty(width, np.uint32)
            add_conditional_logits(
                model.terms, model.cardinalities, columns, self.first_rows, scratch, logits
            )
            own = logits.take((self.first_rows[:, None] + columns) * width + np.arange(width))
            gains[:, start : start + _BATCH] = logits - own[self.variable]
        return gains
