"""A density matrix as its 4^n real Pauli expectations, in which every channel is a real matrix.

Digit k of an index, in base 4, is I, X, Y or Z on qubit k (Greenbaum, arXiv:1509.02921).
"""

import numpy as np

from bornbench.kernels.jit import helper, kernel

SINGLE, RY, RZ, PAIR, BRANCH = range(5)


@kernel(fastmath=True)
def evolve_paulis(
    state: np.ndarray,
    n: int,
    steps: np.ndarray,
    singles: np.ndarray,
    pairs: np.ndarray,
    angles: np.ndarray,
) -> None:
    """Take all qubits from 0 through `steps`: rows of a kind, two qubits, and a matrix or angle.

    A `BRANCH` doubles the part of `state` in use, with one of two neighbouring `singles` on each
    half. One-qubit channels wait until they can be merged into a pair's.
    """
    size, waiting = 4**n, np.empty((n, 4, 4))
    state[:size] = 0
    state[0] = 1
    for qubit in range(n):
        waiting[qubit] = np.eye(4)
        for index in range(4**qubit):
            state[3 * 4**qubit + index] = state[index]
    half, merged = np.empty((16, 16)), np.empty((16, 16))
    for step in range(len(steps)):
        kind, a, b, which = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
        if kind == SINGLE:
            _apply_single(waiting[a].reshape(16), 4, singles[which])
        elif kind == PAIR:
            _merge(pairs[which], waiting[a], waiting[b], half, merged)
            _apply_pair(state[:size], a, b, merged)
        elif kind == BRANCH:
            _apply_single(state[:size], 4**a, waiting[a])
            for index in range(size):
                state[size + index] = state[index]
            _apply_single(state[:size], 4**a, singles[which])
            _apply_single(state[size : 2 * size], 4**a, singles[which + 1])
            size *= 2
        else:
            first, second = (3, 1) if kind == RY else (1, 2)
            cos, sin = np.cos(angles[which]), np.sin(angles[which])
            for column in range(4):
                u, v = waiting[a, first, column], waiting[a, second, column]
                waiting[a, first, column] = cos * u - sin * v
                waiting[a, second, column] = sin * u + cos * v
        if kind >= PAIR:
            for entry in range(16):
                row, column = divmod(entry, 4)
                waiting[a, row, column] = waiting[b, row, column] = row == column
    for qubit in range(n):
        _apply_single(state[:size], 4**qubit, waiting[qubit])


@helper(fastmath=True)
def _apply_single(state: np.ndarray, stride: int, m: np.ndarray) -> None:
    for start in range(0, len(state), 4 * stride):
        for at in range(start, start + stride):
            i, x = state[at], state[at + stride]
            y, z = state[at + 2 * stride], state[at + 3 * stride]
            for k in range(4):
                state[at + k * stride] = m[k, 0] * i + m[k, 1] * x + m[k, 2] * y + m[k, 3] * z


@helper(fastmath=True)
def _merge(
    pair: np.ndarray, low: np.ndarray, high: np.ndarray, half: np.ndarray, out: np.ndarray
) -> None:
    """The transpose of pair @ kron(high, low)."""
    half[:], out[:] = 0, 0
    for column in range(16):
        for k in range(4):
            for row in range(16):
                half[column, row] += pair[row, (column & 12) + k] * low[k, column & 3]
    for column in range(16):
        for k in range(4):
            for row in range(16):
                out[column, row] += half[4 * k + (column & 3), row] * high[k, column >> 2]


@helper(fastmath=True)
def _apply_pair(state: np.ndarray, a: int, b: int, transposed: np.ndarray) -> None:
    below, between = 4 ** min(a, b) - 1, 4 ** max(a, b) - 1
    offsets, sums = np.empty(16, np.uint64), np.empty(16)
    for k in range(16):
        offsets[k] = ((k & 3) << 2 * a) + ((k >> 2) << 2 * b)
    for group in range(len(state) // 16):
        spread = (group & below) | (group & ~below) << 2
        start = np.uint64((spread & between) | (spread & ~between) << 2)
        for row in range(16):
            sums[row] = 0
        for column in range(16):
            value = state[start + offsets[column]]
            for row in range(16):
                sums[row] += transposed[column, row] * value
        for row in range(16):
            state[start + offsets[row]] = sums[row]
