"""The layered ansatz on a real statevector, with exact gradients by the adjoint method."""

from collections.abc import Iterable

import numpy as np

from bornbench.circuits.ansatz import Layers
from bornbench.circuits.losses import Loss
from bornbench.errors import InputError
from bornbench.kernels.rotations import MIN_QUBITS, run_layers, undo_layers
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
        self._gradient = np.empty_like(self._angles)
        self._vectors = tuple(aligned_zeros(2**qubits, np.float64) for _ in range(3))
        self._scratch = np.empty(16 + qubits)
        self._forward = _route(qubits, layers.pairs)
        self._backward = _route(qubits, ()), _route(qubits, layers.pairs[::-1])

    def probabilities(self, angles: np.ndarray) -> np.ndarray:
        return np.square(self._run(angles)[: self._size])

    def loss_and_gradient(self, angles: np.ndarray, loss: Loss) -> tuple[float, np.ndarray]:
        value = loss(np.square(self._run(angles), out=self._vectors[1])[: self._size])
        undo_layers(self._angles, self._backward, self._vectors, self._gradient, self._scratch)
        return value, self._gradient[:, : self._n].flatten()

    def _run(self, angles: np.ndarray) -> np.ndarray:
        self._angles[:, : self._n] = np.asarray(angles).reshape(len(self._angles), self._n)
        state, spare, _ = self._vectors
        run_layers(self._angles, self._forward, state, spare, self._scratch)
        return state


def _route(n: int, pairs: tuple[tuple[int, int], ...]) -> _Route:
    """The tables with which the kernels apply these CX gates, which map indices linearly mod 2.

    They visit the indices along a basis that takes the lowest bits of the destination and of the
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
