"""Shots of a wide circuit in which few qubits are in superposition at once.

A measurement commutes with a control, and a qubit that is reset is as good as a new one. So each
qubit joins the state at its first gate, and is measured after the last one that turns it. Shots
with the same outcomes so far share one state, as in Qiskit Aer's shot branching.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bornbench.circuits.circuit import Circuit, Gate
from bornbench.errors import InputError
from bornbench.walsh import walsh_hadamard

MAX_LIVE_QUBITS = 24
_MAX_FUSED_CONTROLS = 20  # a run has a matrix for each of their values
_MAX_AMPLITUDES = 2**16  # of the branches that advance together, so that they stay in cache


class _GateBlock(NamedTuple):
    """A run of gates on one target: `matrices[:, :, k]` where the controls spell k."""

    target: int
    controls: list[int]
    matrices: np.ndarray
    live: list[int]  # the wires in the state meanwhile, lowest bit first
    is_last: bool


class _Branches(NamedTuple):
    """The last axis of each array runs over the branches."""

    amplitudes: np.ndarray
    outcomes: np.ndarray  # wire w is bit w % 64 of row w // 64
    shots: np.ndarray

    def taken(self, index: slice | np.ndarray) -> "_Branches":
        return _Branches(*(array[..., index] for array in self))

    def bits(self, wire: int) -> np.ndarray:
        return self.outcomes[wire // 64] >> wire % 64 & 1


class Branching:
    """Takes shots, and drops each as soon as it reads a 1 outside the columns `kept`.

    Args:
        circuit: It may measure and reset.
        kept: The columns of a shot to return.
    """

    def __init__(self, circuit: Circuit, kept: Sequence[int]) -> None:
        self._blocks, self._kept = list(_blocks(circuit)), list(kept)
        self._may_be_one = np.isin(np.arange(circuit.n_bits), kept)

    def __call__(self, shots: int, rng: np.random.Generator) -> np.ndarray:
        outcomes = np.zeros((-(-len(self._may_be_one) // 64), 1), np.int64)
        waiting = [(0, _Branches(np.ones((1, 1)), outcomes, np.array([shots])))]
        finished = [outcomes[:, :0]]
        while waiting:
            place, branches = waiting.pop()
            count = len(branches.shots)
            if place == len(self._blocks) or not count:
                finished.append(branches.outcomes.repeat(branches.shots, axis=1))
            elif count > 1 and branches.amplitudes.size > _MAX_AMPLITUDES:
                halves = slice(count // 2), slice(count // 2, None)
                waiting += [(place, branches.taken(half)) for half in halves]
            else:
                waiting.append((place + 1, self._advanced(branches, self._blocks[place], rng)))
        words = rng.permutation(np.hstack(finished).T).astype("<i8", order="C")
        return np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").take(self._kept, 1)

    def _advanced(
        self, branches: _Branches, block: _GateBlock, rng: np.random.Generator
    ) -> _Branches:
        turned, count = _turned(branches, block), len(branches.shots)
        if not block.is_last:
            return branches._replace(amplitudes=turned.swapaxes(0, 1).reshape(-1, count))
        states = turned.reshape(2, -1, count)
        chances = (states * states.conj()).real.sum(axis=1)
        zeros = rng.binomial(branches.shots, chances[0] / chances.sum(axis=0))
        shots = np.stack([zeros, (branches.shots - zeros) * self._may_be_one[block.target]])
        bits, parents = shots.nonzero()
        outcomes = branches.outcomes.take(parents, axis=1)
        outcomes[block.target // 64] |= bits << block.target % 64
        collapsed = states[bits, :, parents].T / np.sqrt(chances[bits, parents])
        return _Branches(collapsed, outcomes, shots[bits, parents])


def _turned(branches: _Branches, block: _GateBlock) -> np.ndarray:
    """The amplitudes after the block, by the target's bit, the higher, the lower and the branch."""
    below, size = 2 ** block.live.index(block.target), 2 ** len(block.live)
    states = np.arange(size).reshape(-1, 2, below, 1)[:, 0]
    index = np.zeros((1, 1, 1), np.int64)
    for place, wire in enumerate(block.controls):
        bits = states >> block.live.index(wire) & 1 if wire in block.live else branches.bits(wire)
        index = index | bits << place
    from_zero, from_one = block.matrices.swapaxes(0, 1)
    if len(branches.amplitudes) < size:  # the target joins at 0, as the highest bit
        return from_zero.take(index, axis=1) * branches.amplitudes
    pairs = branches.amplitudes.reshape(len(states), 2, below, -1)
    return from_zero.take(index, axis=1) * pairs[:, 0] + from_one.take(index, axis=1) * pairs[:, 1]


def _blocks(circuit: Circuit) -> Iterator[_GateBlock]:
    runs = [(wire, list(run)) for wire, run in groupby(_on_wires(circuit), lambda g: g.qubits[-1])]
    last = {target: place for place, (target, _) in enumerate(runs)}
    live: list[int] = []
    for place, (target, gates) in enumerate(runs):
        if target not in live:
            live.append(target)
        if len(live) > MAX_LIVE_QUBITS:
            raise InputError(
                f"The circuit keeps over {MAX_LIVE_QUBITS} qubits in superposition while it "
                "measures others. Use a smaller one, or an MPS back end."
            )
        is_wide = len({gate.qubits[0] for gate in gates if gate.name == "cx"}) > _MAX_FUSED_CONTROLS
        for run in [[gate] for gate in gates] if is_wide else [gates]:
            is_last = place == last[target] and run[-1] is gates[-1]
            yield _GateBlock(target, *_fused(run), live.copy(), is_last)
        if place == last[target]:
            live.remove(target)


def _on_wires(circuit: Circuit) -> Iterator[Gate]:
    """The gates, with each qubit named by the column into which it will next be read."""
    columns = [[qubit] for qubit in range(circuit.n)]  # the next comes last
    for spare, qubit in reversed(list(enumerate(circuit.resets, circuit.n))):
        circuit.require_gate(Gate("measure_reset", (qubit,)))
        columns[qubit].append(spare)
    for gate in circuit.elementary():
        circuit.require_gate(gate)
        if gate.name == "measure_reset":
            columns[gate.qubits[0]].pop()
        else:
            yield gate._replace(qubits=tuple(columns[qubit][-1] for qubit in gate.qubits))


def _fused(gates: Sequence[Gate]) -> tuple[list[int], np.ndarray]:
    """The controls, and the product of the gates at each of their values."""
    controls = sorted({gate.qubits[0] for gate in gates if gate.name == "cx"})
    matrices = np.eye(2)[:, :, None].repeat(2 ** len(controls), axis=2)
    for is_multiplexed, run in groupby(gates, lambda gate: gate.name in ("ry", "cx")):
        if is_multiplexed:
            matrices = np.einsum("ijk,jlk->ilk", _multiplexed(run, controls), matrices)
        else:
            for gate in run:
                matrices = np.tensordot(np.reshape(gate.matrix(), (2, 2)), matrices, 1)
    return controls, matrices


def _multiplexed(gates: Iterable[Gate], controls: list[int]) -> np.ndarray:
    """An X reverses the RY gates after it, so the angles add up as a Walsh series."""
    spectrum, mask = np.zeros(2 ** len(controls)), 0
    for name, qubits, angles in gates:
        if name == "cx":
            mask ^= 1 << controls.index(qubits[0])
        else:
            spectrum[mask] += angles[0] / 2
    halves = walsh_hadamard(spectrum)
    turns = np.array([[np.cos(halves), -np.sin(halves)], [np.sin(halves), np.cos(halves)]])
    is_flipped = walsh_hadamard(np.eye(1, len(spectrum), mask)[0]) < 0
    return np.where(is_flipped, turns[::-1], turns)
