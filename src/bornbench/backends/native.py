"""Our own statevector simulator. Every gate is real, so the amplitudes are too."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench.backends.base import Backend, Shoot, bits_of
from bornbench.categorical import Categorical
from bornbench.circuits.circuit import Circuit, Gate, MultiplexedRY


@dataclass(frozen=True, kw_only=True)
class Native(Backend):
    max_qubits: ClassVar[int] = 28

    def probabilities(self, circuit: Circuit) -> np.ndarray:
        self.require_qubits(circuit.n)
        state = np.zeros(2**circuit.n)
        state[0] = 1
        touched = 0  # the qubits from here up are still 0, so only a prefix of the state is live
        for gate in circuit.gates:
            highest = gate.target if isinstance(gate, MultiplexedRY) else max(gate.qubits)
            touched = max(touched, highest + 1)
            _apply(gate, state[: 2**touched])
        return np.square(state, out=state)

    def prepare(self, circuit: Circuit) -> Shoot:
        outcomes = Categorical(self.probabilities(circuit))
        return lambda shots, rng: bits_of(outcomes.draw(shots, rng), circuit.n)


def _apply(gate: Gate | MultiplexedRY, state: np.ndarray) -> None:
    if isinstance(gate, MultiplexedRY):
        _rotate(state, gate.target, gate.angles)
    elif gate.name == "ry":
        _rotate(state, gate.qubits[0], np.array(gate.angles))
    else:
        *controls, target = gate.qubits
        tensor = state.reshape([2] * (len(state).bit_length() - 1)).T
        active = tuple(slice(int(qubit in controls), 2) for qubit in range(tensor.ndim))
        tensor[active] = np.flip(tensor[active], target)


def _rotate(state: np.ndarray, target: int, angles: np.ndarray) -> None:
    zero, one = state.reshape(-1, 2, 2**target).swapaxes(0, 1)
    cos, sin = np.cos(angles / 2), np.sin(angles / 2)
    zero[:], one[:] = cos * zero - sin * one, sin * zero + cos * one
