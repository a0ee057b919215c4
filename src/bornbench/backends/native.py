"""Our own statevector simulator, which works on real amplitudes alone.

A circuit with phases gets one more qubit, above the others, that tells the imaginary parts from
the real ones. Multiplying by a phase is then a real rotation of that qubit.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar

import numpy as np

from bornbench.backends.base import Backend, Shoot
from bornbench.backends.branching import Branching
from bornbench.categorical import Categorical, bits_of
from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate, MultiplexedRY
from bornbench.errors import InputError
from bornbench.kernels.statevector import TILE_QUBITS, apply_gates, rotate_pairs
from bornbench.kernels.vectors import aligned_zeros

_MIN_AMPLITUDES = 4  # one register


@dataclass(frozen=True, kw_only=True)
class Native(Backend):
    """Our own exact statevector simulator, and the default.

    A circuit that resets or is post-selected runs by `Branching`, and may be of any width.
    """

    max_qubits: ClassVar[int] = 28
    can_reset: ClassVar[bool] = True
    allows_shortcuts: ClassVar[bool] = True

    def probabilities(self, circuit: Circuit) -> np.ndarray:
        self.require_qubits(circuit.n)
        n, size, is_complex = circuit.n, 2**circuit.n, any(map(_has_phase, circuit.gates))
        state = aligned_zeros(max(size << is_complex, _MIN_AMPLITUDES), np.float64)
        state[0] = 1
        live = 0  # a mask of the qubits that may have left 0
        run: Any
        for kind, run in groupby(circuit.gates, type):
            if kind is Gate:
                live = _apply_elementary(run, circuit, state, live)
            elif kind is DiagonalLayer:
                rotate_pairs(state, sum(layer.phases(n) for layer in run), 1.0)
                live |= size
            else:
                for gate in run:
                    live = _apply_multiplexed(gate, n, state, live)
        np.square(state, out=state)
        return state[:size] + state[size:] if is_complex else state[:size]

    def prepare(self, circuit: Circuit) -> Shoot:
        if circuit.resets:
            return Branching(circuit, range(circuit.n_bits))
        outcomes = Categorical(self.probabilities(circuit))
        return lambda shots, rng: bits_of(outcomes.draw(shots, rng), circuit.n)

    def prepare_post_selected(self, circuit: Circuit, kept: Sequence[int]) -> Shoot:
        if not self.allows_shortcuts:
            return super().prepare_post_selected(circuit, kept)
        return Branching(circuit, kept)

    def require_circuit(self, circuit: Circuit) -> None:
        if not self.allows_shortcuts:  # or else the width is checked where a whole state is made
            super().require_circuit(circuit)

    def warm_up(self) -> None:
        Native().sample(Circuit(1, []), 1, np.random.default_rng(0))

    def require_gates(self, cx_count: int, rotations: int = 0) -> None:
        """There is no limit, since compact gates are applied as they are."""


def _has_phase(gate: Gate | MultiplexedRY | DiagonalLayer) -> bool:
    return gate.name == "rz" if isinstance(gate, Gate) else isinstance(gate, DiagonalLayer)


def _apply_elementary(gates: Iterable[Gate], circuit: Circuit, state: np.ndarray, live: int) -> int:
    wires: list[int] = []
    entries: list[complex] = []
    n, turned = circuit.n, live
    for gate in gates:
        name, qubits, angles = gate
        circuit.require_gate(gate)
        first, last = qubits[0], qubits[-1]
        if name == "rz":  # up to a global phase, it turns the amplitudes where its qubit is 1
            gate, last = Gate("ry", (n,), (2 * angles[0],)), n
        wires += 1 << int(last), (first != last) << int(first)
        entries += gate.matrix()
        turned |= wires[-2]
    apply_gates(
        state,
        np.array(wires, dtype=np.int64).reshape(-1, 2),
        np.array(entries).reshape(-1, 4),
        live,
        aligned_zeros(min(len(state), 2**TILE_QUBITS), np.float64),
        np.empty(len(wires) // 2, dtype=np.int64),
        np.empty(16),
    )
    return int(turned)


def _apply_multiplexed(gate: MultiplexedRY, n: int, state: np.ndarray, live: int) -> int:
    if not 0 <= gate.target < n or len(gate.angles) != 2**gate.target:
        raise InputError(f"A multiplexed RY needs a qubit k below {n}, and 2^k angles.")
    live |= len(gate.angles)
    rotate_pairs(state[: 1 << live.bit_length()], np.asarray(gate.angles, dtype=np.float64), 0.5)
    return live
