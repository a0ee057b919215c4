"""Layers of RY gates on a real statevector of at least four qubits, and their gradients.

Qubits 0 and 1 lie within one vector, so they turn as a 4 x 4 matrix while the state is permuted.
The others turn two to a pass. The gates of a layer commute, so any order will do.
"""

from typing import Any

import numpy as np

from bornbench.kernels.jit import kernel
from bornbench.kernels.vectors import full, load, store

MIN_QUBITS = 4
_CACHED_QUBITS = 14  # the passes below this qubit finish one block of the state before the next


@kernel()
def _fill_product(state: np.ndarray, angles: np.ndarray) -> None:
    """The first layer, which acts on all zeros."""
    state[0] = 1
    for qubit in range(len(angles)):
        cos, sin = np.cos(angles[qubit] / 2), np.sin(angles[qubit] / 2)
        zero, one = state[: 1 << qubit], state[1 << qubit :]
        for index in range(len(zero)):
            one[index] = sin * zero[index]
            zero[index] *= cos


@kernel(fastmath={"reassoc", "contract"})
def _product_gradient(
    adjoint: np.ndarray, angles: np.ndarray, scratch: np.ndarray, gradient: np.ndarray
) -> None:
    """Of the adjoint's inner product with the first layer's state. It uses the adjoint up."""
    for qubit in range(len(angles) - 1, -1, -1):
        _fill_product(scratch, angles[:qubit])
        cos, sin = np.cos(angles[qubit] / 2), np.sin(angles[qubit] / 2)
        zero, one = adjoint[: 1 << qubit], adjoint[1 << qubit :]
        total = 0.0
        for index in range(len(zero)):
            total += scratch[index] * (cos * one[index] - sin * zero[index])
            zero[index] = cos * zero[index] + sin * one[index]
        gradient[qubit] = total / 2


@kernel()
def _permute(
    source: np.ndarray, state: np.ndarray, route: Any, angles: np.ndarray, matrix: np.ndarray
) -> None:
    """Gather `source` into `state`, then turn qubits 0 and 1. `matrix` is scratch for 16 values.

    The XOR of a row of `outer` and one of `inner` is (where four amplitudes go, where the first
    comes from). The others come from there XOR `lanes`.
    """
    outer, inner, lanes = route
    cos0, sin0, cos1, sin1 = _pass(angles, np.int64(0))[1]
    lower, upper = (cos0, sin0, -sin0, cos0), (cos1, sin1, -sin1, cos1)
    for entry in range(16):
        row, column = entry & 3, entry >> 2
        matrix[entry] = lower[2 * (column & 1) + (row & 1)] * upper[(column & 2) + (row >> 1)]
    a, b, c, d = load(matrix, 0, 4), load(matrix, 4, 4), load(matrix, 8, 4), load(matrix, 12, 4)
    second, third, fourth = lanes[1], lanes[2], lanes[3]
    for block in range(len(outer)):
        to, origin = outer[block, 0], outer[block, 1]
        for row in range(len(inner)):
            first = origin ^ inner[row, 1]
            turned = (
                a * source[first]
                + b * source[first ^ second]
                + c * source[first ^ third]
                + d * source[first ^ fourth]
            )
            store(state, to ^ inner[row, 0], turned)


@kernel()
def _quartet(state: np.ndarray, at: int, step: int) -> Any:
    return (
        load(state, at, 4),
        load(state, at + step, 4),
        load(state, at + 2 * step, 4),
        load(state, at + 3 * step, 4),
    )


@kernel()
def _store_turned(state: np.ndarray, at: int, step: int, quartet: Any, turns: Any) -> None:
    a, b, c, d = quartet
    cos0, sin0, cos1, sin1 = turns
    e, f, g, h = a * cos0 - b * sin0, a * sin0 + b * cos0, c * cos0 - d * sin0, c * sin0 + d * cos0
    store(state, at, e * cos1 - g * sin1)
    store(state, at + step, f * cos1 - h * sin1)
    store(state, at + 2 * step, e * sin1 + g * cos1)
    store(state, at + 3 * step, f * sin1 + h * cos1)


@kernel()
def _pass(angles: np.ndarray, qubit: int) -> Any:
    """The lower of two qubits and their (cos, sin). An odd one out joins an idle neighbour."""
    low = min(qubit, len(angles) - 2)
    half0, half1 = angles[low] / 2 if low == qubit else 0.0, angles[low + 1] / 2
    return low, (np.cos(half0), np.sin(half0), np.cos(half1), np.sin(half1))


@kernel()
def _turn(state: np.ndarray, angles: np.ndarray) -> None:
    """Turn the qubits from 2 up."""
    block = min(len(state), 1 << _CACHED_QUBITS)
    for end in range(block, len(state) + 1, block):
        for qubit in range(2, len(angles), 2):
            low, turns = _pass(angles, qubit)
            step = 1 << low
            if end & (4 * step - 1):
                break
            for start in range(end - max(block, 4 * step), end, 4 * step):
                for at in range(start, start + step, 4):
                    _store_turned(state, at, step, _quartet(state, at, step), turns)


@kernel()
def _turn_both(
    state: np.ndarray,
    adjoint: np.ndarray,
    angles: np.ndarray,
    gradient: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Turn the qubits from 2 up in both vectors, and write the whole layer's gradient.

    An angle's gradient is <adjoint| -iY/2 |state>, which no turn of this layer changes.
    `sums` is scratch for 16 values.
    """
    for qubit in range(len(angles)):
        gradient[qubit] = 0
    block = min(len(state), 1 << _CACHED_QUBITS)
    for end in range(block, len(state) + 1, block):
        zero = one = two = three = full(4, 0.0)
        for at in range(end - block, end, 4):
            place, lanes = np.uint64(at), load(adjoint, at, 4)
            zero = zero + lanes * state[place]
            one = one + lanes * state[place + np.uint64(1)]
            two = two + lanes * state[place + np.uint64(2)]
            three = three + lanes * state[place + np.uint64(3)]
        store(sums, 0, zero)
        store(sums, 4, one)
        store(sums, 8, two)
        store(sums, 12, three)
        gradient[0] += (sums[1] - sums[4] + sums[11] - sums[14]) / 2
        gradient[1] += (sums[2] - sums[8] + sums[7] - sums[13]) / 2
        for qubit in range(2, len(angles), 2):
            low, turns = _pass(angles, qubit)
            step = 1 << low
            if end & (4 * step - 1):
                break
            lower = upper = full(4, 0.0)
            for start in range(end - max(block, 4 * step), end, 4 * step):
                for at in range(start, start + step, 4):
                    a, b, c, d = _quartet(state, at, step)
                    e, f, g, h = _quartet(adjoint, at, step)
                    lower = lower + (f * a - e * b + h * c - g * d)
                    upper = upper + (g * a - e * c + h * b - f * d)
                    _store_turned(state, at, step, (a, b, c, d), turns)
                    _store_turned(adjoint, at, step, (e, f, g, h), turns)
            store(sums, 0, lower)
            store(sums, 4, upper)
            for lane in range(4):
                gradient[low] += sums[lane] / 2 if low == qubit else 0.0
                gradient[low + 1] += sums[4 + lane] / 2


@kernel()
def run_layers(
    angles: np.ndarray, route: Any, state: np.ndarray, spare: np.ndarray, scratch: np.ndarray
) -> None:
    """Leave the circuit's final amplitudes in `state`."""
    if len(angles) % 2 == 0:
        state, spare = spare, state
    _fill_product(state, angles[0])
    for layer in range(1, len(angles)):
        _permute(state, spare, route, angles[layer], scratch)
        state, spare = spare, state
        _turn(state, angles[layer])


@kernel()
def undo_layers(
    angles: np.ndarray, routes: Any, vectors: Any, gradient: np.ndarray, scratch: np.ndarray
) -> None:
    """Write the gradient. `vectors` are the final state, the loss's gradient in q and
    a spare; `routes` are the one that moves nothing and the one that undoes the CX gates.
    `scratch` has 16 values and one for each qubit.
    """
    state, adjoint, spare = vectors
    for index in range(len(state)):
        adjoint[index] *= 2 * state[index]
    route, turns = routes[0], scratch[16:]
    for layer in range(len(angles) - 1, 0, -1):
        for qubit in range(len(turns)):
            turns[qubit] = -angles[layer, qubit]
        _permute(state, spare, route, turns, scratch)
        _permute(adjoint, state, route, turns, scratch)
        state, adjoint, spare = spare, state, adjoint
        _turn_both(state, adjoint, turns, gradient[layer], scratch)
        route = routes[1]
    turns[0] = turns[1] = 0
    _permute(adjoint, spare, route, turns, scratch)
    _product_gradient(spare, angles[0], state, gradient[0])
