"""Two ways to write out commuting ZZ rotations for a device whose qubits have few neighbours."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate


class Written(NamedTuple):
    """A circuit's elementary gates and `rzz`s, after which its qubit i is on wire `wires[i]`."""

    gates: list[Gate]
    wires: list[int]


def in_parallel(circuit: Circuit) -> Written:
    """Order each layer's ZZ rotations by an edge colouring (Misra and Gries 1992; König)."""
    gates: list[Gate] = []
    for gate in circuit.gates:
        if isinstance(gate, DiagonalLayer):
            turns, angles, rest = _terms(gate)
            pairs = _by_colour(list(angles), circuit.n)
            gates += [*turns, *(_zz(pair, angles[pair]) for pair in pairs), *rest.elementary()]
        else:
            gates += [gate] if isinstance(gate, Gate) else gate.elementary()
    return Written(gates, list(range(circuit.n)))


def on_a_line(circuit: Circuit) -> Written:
    """Meet every pair by odd-even swaps along a line (Kivlichan et al., PRL 120, 110501).

    A swap beside a ZZ rotation costs one more CX. See `ways_to_write` for the circuits it takes.
    """
    gates: list[Gate] = []
    held = list(range(circuit.n))  # the qubit on each wire

    def moved(gate: Gate) -> Gate:
        return gate._replace(qubits=(held.index(gate.qubits[0]),))

    for gate in circuit.gates:
        if isinstance(gate, DiagonalLayer):
            turns, angles, _ = _terms(gate)
            gates += map(moved, turns)
            gates += _swap_network(angles, held)
        elif isinstance(gate, Gate):
            gates.append(moved(gate))
    return Written(gates, np.argsort(held).tolist())


def ways_to_write(circuit: Circuit) -> list[Callable[[Circuit], Written]]:
    """Those worth routing. A line needs all two-qubit gates to be ZZ terms, on a dense graph."""
    layers = [gate for gate in circuit.gates if isinstance(gate, DiagonalLayer) and gate.cx_count]
    if not layers or not all(map(_is_pairwise, circuit.gates)):
        return [in_parallel]
    density = np.mean([layer.cx_count for layer in layers]) / (circuit.n * (circuit.n - 1))
    if density > 0.75 and circuit.n > 4:
        return [on_a_line]
    return [in_parallel, on_a_line] if density > 0.2 else [in_parallel]


def _is_pairwise(gate: object) -> bool:
    if isinstance(gate, DiagonalLayer):
        return not (gate.subsets[:, 2:] >= 0).any()
    return isinstance(gate, Gate) and len(gate.qubits) == 1


def _terms(layer: DiagonalLayer) -> tuple[list[Gate], dict[tuple[int, ...], float], DiagonalLayer]:
    """The RZ gates, the angle of each pair's RZZ, and the terms on more qubits."""
    turns, angles = [], dict[tuple[int, ...], float]()
    weights = (layer.subsets >= 0).sum(axis=1)
    for row, angle, weight in zip(layer.subsets.tolist(), layer.angles, weights, strict=True):
        if weight == 1:
            turns.append(Gate("rz", (row[0],), (-2 * angle,)))
        elif weight == 2:
            angles[row[0], row[1]] = angles.get((row[0], row[1]), 0) - 2 * angle
    return turns, angles, DiagonalLayer(layer.subsets[weights > 2], layer.angles[weights > 2])


def _zz(qubits: tuple[int, ...], angle: float) -> Gate:
    return Gate("rzz", qubits, (angle,))  # type: ignore[arg-type]  # only Qiskit is given it


def _by_colour(pairs: list[tuple[int, ...]], n: int) -> list[tuple[int, ...]]:
    import rustworkx

    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(n))
    graph.add_edges_from_no_data([(a, b) for a, b in pairs])
    if rustworkx.is_bipartite(graph):
        colours = rustworkx.graph_bipartite_edge_color(graph)
    else:
        colours = rustworkx.graph_misra_gries_edge_color(graph)
    return [pairs[edge] for edge in sorted(range(len(pairs)), key=colours.__getitem__)]


def _swap_network(angles: dict[tuple[int, ...], float], held: list[int]) -> Iterator[Gate]:
    """Empties `angles` and permutes `held`. The first and the last round need no swaps."""
    for turn in count():
        if not angles:
            return
        wires = range(turn % 2, len(held) - 1, 2)
        met = [angles.pop(tuple(sorted(held[a : a + 2])), None) for a in wires]
        for a, angle in zip(wires, met, strict=True):
            if turn and angles:
                yield Gate("cx", (a, a + 1))
                if angle is not None:
                    yield Gate("rz", (a + 1,), (angle,))
                yield from (Gate("cx", (a + 1, a)), Gate("cx", (a, a + 1)))
                held[a], held[a + 1] = held[a + 1], held[a]
            elif angle is not None:
                yield _zz((a, a + 1), angle)
