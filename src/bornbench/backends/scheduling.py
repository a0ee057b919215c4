"""A circuit's gates and length where all pairs of qubits are connected."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bornbench.backends.circuit_use import CircuitLike, GateCounts
from bornbench.backends.routing import needed_controls, translating
from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class _TimedBlock(NamedTuple):
    """Operations that hold their qubits from a common start to a common end."""

    qubits: list[int]
    gates: int = 0  # on two qubits
    layers: int = 0
    turns: int = 0  # one-qubit gates between those
    readouts: int = 0
    resets: int = 0


def schedule(
    circuit: CircuitLike | GateCounts, layer_time: float, readout_time: float, reset_time: float
) -> tuple[GateCounts, float]:
    """Start each gate as soon as its qubits are free, with commuting ZZ rotations side by side.

    Args:
        circuit: Qiskit is loaded only if it is not ours.
        layer_time: Of a two-qubit gate. One-qubit gates take none.
        readout_time: Of a measurement.
        reset_time: Of a reset.

    Returns:
        The counts, and the time up to the last readout.
    """
    if isinstance(circuit, GateCounts):
        waiting = circuit.reset_depth * (readout_time + reset_time)
        return circuit, circuit.depth * layer_time + waiting
    blocks = _our_blocks(circuit) if isinstance(circuit, Circuit) else _blocks(circuit.to_qiskit())
    ends = [(0, 0, 0.0)] * circuit.n  # layers, resets and time so far
    turned = [False] * circuit.n
    gates = turns = readouts = 0
    for block in blocks:
        if is_turn := not (block.gates or block.readouts or block.resets):
            turns += sum(not turned[qubit] for qubit in block.qubits)
        else:
            layers, resets, time = map(max, zip(*(ends[q] for q in block.qubits), strict=True))
            time += block.layers * layer_time
            time += block.readouts * readout_time + block.resets * reset_time
            for qubit in block.qubits:
                ends[qubit] = layers + block.layers, resets + block.resets, time
            gates, turns = gates + block.gates, turns + block.turns
            readouts += block.readouts
        for qubit in block.qubits:
            turned[qubit] = is_turn
    depth, reset_depth, time = map(max, zip(*ends, strict=True))
    return GateCounts(circuit.n, gates, depth, turns, readouts, reset_depth), time


def _our_blocks(circuit: Circuit) -> Iterator[_TimedBlock]:
    for gate in circuit.gates:
        if isinstance(gate, Gate):
            yield _elementary(gate)
        elif isinstance(gate, DiagonalLayer):
            weights = (gate.subsets >= 0).sum(axis=1)
            yield _TimedBlock(np.unique(gate.subsets[weights == 1, :1]).tolist())
            if weights.max(initial=0) > 1:
                yield _commuting(gate.subsets[weights > 1])
        else:  # every CX has the same target
            controls, smaller = needed_controls(gate)
            count = smaller.cx_count
            yield _TimedBlock([*controls, gate.target], count, count, count)


def _elementary(gate: Gate) -> _TimedBlock:
    pair, reset = len(gate.qubits) - 1, int(gate.name == "measure_reset")
    return _TimedBlock(list(gate.qubits), pair, pair, readouts=reset, resets=reset)


def _commuting(subsets: np.ndarray) -> _TimedBlock:
    """Rotations about products of Z: the CX ladders of `DiagonalLayer`, with a ZZ on top of each.

    The layers are the least that the busiest qubit and the width allow. For terms on pairs an edge
    colouring needs at most one more (Vizing 1964), and none on a complete or a bipartite graph.
    """
    rungs = subsets[:, 1:] >= 0
    kept = np.logical_and.accumulate(subsets[1:] == subsets[:-1], axis=1)[:, 1:]
    none = np.zeros((1, rungs.shape[1]), bool)
    built, undone = rungs & ~np.r_[none, kept], rungs & ~np.r_[kept, none]
    top = rungs & ~np.c_[rungs[:, 1:], np.zeros(len(rungs), bool)]
    fused = top & built & undone
    times = (built.astype(np.int8) + undone - fused)[rungs]
    ends = np.r_[subsets[:, :-1][rungs], subsets[:, 1:][rungs]]
    load = np.bincount(ends, np.tile(times, 2))
    qubits, gates = np.flatnonzero(load).tolist(), int(times.sum())
    layers = max(int(load.max()), -(-gates // (len(qubits) // 2)))
    return _TimedBlock(qubits, gates, layers, int(rungs.any(axis=1).sum() - fused.sum()))


def _blocks(program: QuantumCircuit) -> Iterator[_TimedBlock]:
    """Of a Qiskit circuit. Diagonal gates get odd levels, and those of one level commute."""
    from qiskit import transpile

    diagonal = ["rzz", "cz", "cp", "rz", "p", "z", "s", "sdg", "t", "tdg"]
    basis = [*diagonal, "cx", "ecr", "rxx", "ryy", "u", "measure", "reset"]
    with translating(program):
        program = transpile(program, basis_gates=basis, optimization_level=1, seed_transpiler=0)
    levels, steps = [0] * program.num_qubits, []
    for step in program.data:
        if step.name not in ("barrier", "delay", "id"):
            qubits = sorted(program.find_bit(qubit).index for qubit in step.qubits)
            level = max(levels[qubit] for qubit in qubits)
            level += level % 2 != (step.name in diagonal)
            for qubit in qubits:
                levels[qubit] = level
            steps.append((level, step.name, qubits))
    for level, members in groupby(sorted(steps, key=itemgetter(0)), itemgetter(0)):
        pairs = set()
        for _, name, qubits in members:
            if level % 2 and len(qubits) == 2:
                pairs.add(tuple(qubits))
            else:
                pair = len(qubits) - 1
                yield _TimedBlock(
                    qubits, pair, pair, 0, int(name == "measure"), int(name == "reset")
                )
        if pairs:
            yield _commuting(np.array(sorted(pairs)))
