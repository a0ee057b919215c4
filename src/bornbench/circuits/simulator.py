"""The layered ansatz on a real statevector, with exact gradients by the adjoint method."""

from collections.abc import Iterable

import numpy as np

from bornbench.circuits.ansatz import Layers
from bornbench.circuits.losses import Loss
from bornbench.errors import InputError
from bornbench.kernels.rotations import (
    MIN_QUBITS,
    fill_product,
    permute,
    product_gradient,
    turn,
    turn_both,
)
from bornbench.kernels.vectors import aligned_zeros

MAX_QUBITS = 28

_Route = tuple[np.ndarray, np.ndarray, np.ndarray]


class Simulator:
    """Holds three vectors of 2^n float64 values, whatever the depth."""

    def __init__(self, layers: Layers) -> None:
        if layers.n > MAX_QUBITS:
            raise InputError(f"The simulator runs up to {MAX_QUBITS} qubits, not {layers.n}.")
        self._n, self._size = layers.n, 2**layers.n
        qubits = max(layers.n, MIN_QUBITS)  # any extra ones stay at 0
        self._angles = np.zeros((layers.depth, qubits))
        self._vectors = [aligned_zeros(2**qubits, np.float64) for _ in range(3)]
        self._scratch = np.empty(16)
        self._forward = _route(qubits, layers.pairs)
        self._backward = _route(qubits, layers.pairs[::-1])
        self._in_place = _route(qubits, ())

    def probabilities(self, angles: np.ndarray) -> np.ndarray:
        return np.square(self._run(angles)[0][: self._size])

    def loss_and_gradient(self, angles: np.ndarray, loss: Loss) -> tuple[float, np.ndarray]:
        state, adjoint, spare = self._run(angles)
        value = loss(np.square(state, out=adjoint)[: self._size])
        adjoint *= state
        gradient, undoing, route = np.empty_like(self._angles), -self._angles, self._in_place
        for layer in range(len(undoing) - 1, 0, -1):
            turns = undoing[layer]
            permute(state, spare, *route, turns[0], turns[1], self._scratch)
            permute(adjoint, state, *route, turns[0], turns[1], self._scratch)
            state, adjoint, spare = spare, state, adjoint
            turn_both(state, adjoint, turns, gradient[layer], self._scratch)
            route = self._backward
        permute(adjoint, spare, *route, 0.0, 0.0, self._scratch)
        product_gradient(spare, self._angles[0], state, gradient[0])
        return value, 2 * gradient[:, : self._n].ravel()  # a probability is an amplitude squared

    def _run(self, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The final state, and the two free vectors."""
        self._angles[:, : self._n] = np.reshape(angles, (len(self._angles), self._n))
        state, spare, other = self._vectors
        fill_product(state, self._angles[0])
        for turns in self._angles[1:]:
            permute(state, spare, *self._forward, turns[0], turns[1], self._scratch)
            state, spare = spare, state
            turn(state, turns)
        return state, spare, other


def _route(n: int, pairs: tuple[tuple[int, int], ...]) -> _Route:
    """The tables with which `permute` applies these CX gates, which map indices linearly mod 2.

    It visits the indices along a basis that takes the lowest bits of the destination and of the
    source in turn, so that both sides use up a cache line while they have it.
    """
    basis: list[int] = []
    for qubit in range(n):
        for index in 1 << qubit, _image(1 << qubit, pairs):
            index &= ~3
            for earlier in basis:
                index = min(index, index ^ earlier)
            basis += [index] if index else []
    moves = np.array([(index, _image(index, pairs[::-1])) for index in basis], dtype=np.uint64)
    lanes = np.array([_image(lane, pairs[::-1]) for lane in range(4)], dtype=np.uint64)
    return _span(moves[9:]), _span(moves[:9]), lanes


def _image(index: int, pairs: Iterable[tuple[int, int]]) -> int:
    for control, target in pairs:
        index ^= (index >> control & 1) << target
    return index


def _span(moves: np.ndarray) -> np.ndarray:
    rows = np.zeros((1, 2), dtype=np.uint64)
    for move in moves:
        rows = np.concatenate([rows, rows ^ move])
    return rows
