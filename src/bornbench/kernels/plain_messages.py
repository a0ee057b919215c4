"""Belief propagation without logs, for factors of two or three variables that have no zeros."""

import math
from typing import NamedTuple

import numpy as np

from bornbench.kernels.jit import helper, kernel


class Plain(NamedTuple):
    """A factor's messages lie end to end, each with a peak of 1. A belief is their product."""

    weights: np.ndarray
    beliefs: np.ndarray
    outgoing: np.ndarray
    inverses: np.ndarray  # of `outgoing`
    incoming: np.ndarray  # for the factor in hand, as is the next
    sums: np.ndarray


@helper(allocates=False, forceinline=True)
def _hear(plain: Plain, belief: int, slot: int, first: int, states: int) -> None:
    for state in range(states):
        here = np.uint64(first + state)
        inverse = plain.inverses[np.uint64(slot + first + state)]
        plain.incoming[here] = plain.beliefs[np.uint64(belief + state)] * inverse
        plain.sums[here] = 0.0


@helper(allocates=False, forceinline=True)
def _tell(plain: Plain, belief: int, slot: int, first: int, states: int, damping: float) -> float:
    peak = change = 0.0
    for state in range(states):
        value = plain.sums[np.uint64(first + state)]
        peak = value if value > peak else peak
    scale = 1 / peak
    for state in range(states):
        here, at = np.uint64(first + state), np.uint64(slot + first + state)
        new = plain.sums[here] * scale
        ratio = new * plain.inverses[at]
        change = abs(ratio - 1) if abs(ratio - 1) > change else change
        if damping:
            new = plain.outgoing[at] * (
                math.sqrt(ratio) if damping == 0.5 else ratio ** (1 - damping)
            )
        plain.beliefs[np.uint64(belief + state)] = plain.incoming[here] * new
        plain.outgoing[at], plain.inverses[at] = new, 1 / new
    return change


@helper(allocates=False, forceinline=True)
def _visit(plain: Plain, row: np.ndarray, a: int, b: int, c: int, damping: float) -> float:
    """Update a factor of shape (a, b, c), or (a, b) if c is 0."""
    incoming, sums, entry, slot = plain.incoming, plain.sums, np.int64(row[6]), np.int64(row[7])
    _hear(plain, row[3], slot, 0, a)
    _hear(plain, row[4], slot, a, b)
    _hear(plain, row[5], slot, a + b, c)
    for i in range(a):
        first, total = incoming[np.uint64(i)], 0.0
        for j in range(b):
            second = incoming[np.uint64(a + j)]
            weight = 0.0 if c else plain.weights[np.uint64(entry + i * b + j)]
            for k in range(c):
                term = plain.weights[np.uint64(entry + (i * b + j) * c + k)]
                weight += term * incoming[np.uint64(a + b + k)]
                sums[np.uint64(a + b + k)] += term * (first * second)
            total += weight * second
            sums[np.uint64(a + j)] += weight * first
        sums[np.uint64(i)] = total
    return max(
        _tell(plain, row[3], slot, 0, a, damping),
        _tell(plain, row[4], slot, a, b, damping),
        _tell(plain, row[5], slot, a + b, c, damping),
    )


@kernel(allocates=False)
def propagate_plain(plain: Plain, rows: np.ndarray, backwards: bool, damping: float) -> float:
    """Update the factors in turn, and return the largest relative change in a message.

    A row has a factor's three sizes, its three beliefs' places, and its table's and messages'.
    """
    change = 0.0
    for turn in range(len(rows)):
        row = rows[len(rows) - 1 - turn if backwards else turn]
        a, b, c = np.int64(row[0]), np.int64(row[1]), np.int64(row[2])
        # With constant sizes, the loops unroll.
        if a == 2 and b == 2 and c == 0:
            own = _visit(plain, row, 2, 2, 0, damping)
        elif a == 2 and b == 2 and c == 2:
            own = _visit(plain, row, 2, 2, 2, damping)
        elif c == 0:
            own = _visit(plain, row, a, b, 0, damping)
        else:
            own = _visit(plain, row, a, b, c, damping)
        change = max(change, own)
    return change
