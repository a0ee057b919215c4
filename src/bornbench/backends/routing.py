"""Circuits laid out on a calibrated device, in its own gates."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from bornbench.backends.batch import CircuitBatch, Structure, batches
from bornbench.backends.calibration import scaled_target
from bornbench.backends.circuit_use import CircuitLike
from bornbench.backends.zz_layouts import Written, in_parallel, ways_to_write
from bornbench.circuits.circuit import (
    Circuit,
    DiagonalLayer,
    Gate,
    MultiplexedRY,
    qiskit_circuit,
    require_writable,
)
from bornbench.errors import InputError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.transpiler import PassManager, Target

_OPTIMIZATION_LEVEL = 2


@dataclass(frozen=True, eq=False)
class Router:
    """Transpiles circuits for one target, whose `name` is for messages."""

    target: Target
    name: str

    def route(self, circuit: CircuitLike | QuantumCircuit) -> QuantumCircuit:
        """With its angles as they are, which lets some gates cancel; see `CalibratedQpu.route`."""
        if isinstance(circuit, Circuit):
            self.require_width(circuit.n)
            circuit = without_idle_controls(circuit)
            require_writable(circuit.cx_count)
            programs = [_program(circuit, write(circuit)) for write in ways_to_write(circuit)]
            return min(map(self._passes.run, programs), key=two_qubit_gates)
        program: Any = circuit.to_qiskit() if hasattr(circuit, "to_qiskit") else circuit
        self.require_width(program.num_qubits)
        if "measure" not in program.count_ops() or program is not circuit:
            program = program.measure_all(inplace=False)
        with translating(program):
            return self._passes.run(program)

    def as_run(self, circuit: CircuitLike) -> QuantumCircuit:
        """As a back end routes it: with its angles open, to serve all circuits of its structure."""
        if not isinstance(circuit, Circuit):
            return self.route(circuit)
        return self.route_structure(Structure.of(without_idle_controls(circuit))).program

    @cached_property
    def route_structure(self) -> Callable[[Structure], Routed]:
        """Transpile all circuits of one structure, in the way with the fewest two-qubit gates."""

        @lru_cache(maxsize=256)
        def route(structure: Structure) -> Routed:
            self.require_width(structure.circuit.n)
            ways = (unrouted(structure, write) for write in ways_to_write(structure.circuit))
            routed = (replace(way, program=self._passes.run(way.program)) for way in ways)
            return min(routed, key=lambda way: two_qubit_gates(way.program))

        return route

    def require_width(self, n: int) -> None:
        """Refuse a circuit that is wider than the largest connected set of qubits."""
        if self._width and n > self._width:
            raise InputError(
                f"{self.name} has {self._width} connected working qubits, and the circuit needs "
                f"{n:,}. Use a smaller model, or another device."
            )

    @cached_property
    def _width(self) -> int | None:
        links = self.target.build_coupling_map()
        return len(links.largest_connected_component()) if links else self.target.num_qubits

    @cached_property
    def _passes(self) -> PassManager:
        from qiskit.transpiler import generate_preset_pass_manager

        return generate_preset_pass_manager(
            _OPTIMIZATION_LEVEL, target=self.target, seed_transpiler=0
        )


@cache
def device_router(name: str) -> Router:
    """That of a calibration snapshot, at any scale of its errors and times."""
    return Router(scaled_target(name), name)


@dataclass(frozen=True, eq=False)
class Routed:
    """A circuit with its angles left open, and the way in which it was written out."""

    program: QuantumCircuit
    write: Callable[[Circuit], Written]
    example: Circuit

    def values(self, batch: CircuitBatch) -> np.ndarray:
        """Each circuit's values of `program.parameters`."""
        if not self._sources:
            return np.array([self._written(circuit) for circuit in batch])
        places, factors = self._sources
        return np.array([_angles(circuit.gates) for circuit in batch])[:, places] * factors

    def _written(self, circuit: Circuit) -> np.ndarray:
        # Rotations that no measurement can see are dropped, with their parameters.
        return _angles(self.write(circuit).gates)[self._kept]

    @cached_property
    def _kept(self) -> list[int]:
        return [parameter.index for parameter in self.program.parameters]

    @cached_property
    def _sources(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Which of a circuit's angles each value is a multiple of, if each is of just one.

        Writing a circuit out is linear in its angles, and slower than simulating a small one.
        """
        if any(isinstance(gate, MultiplexedRY) for gate in self.example.gates):
            return None
        ranks = np.arange(1.0, 1 + len(_angles(self.example.gates)))
        probes = (_with_angles(self.example, ranks**power) for power in range(3))
        factors, firsts, seconds = map(self._written, probes)
        if not factors.all() or (firsts**2 != factors * seconds).any():
            return None
        return (firsts / factors).astype(int) - 1, factors


def _angles(gates: Iterable[Gate | MultiplexedRY | DiagonalLayer]) -> np.ndarray:
    return np.array([angle for gate in gates for angle in gate.angles], np.float64)


def _with_angles(circuit: Circuit, angles: np.ndarray) -> Circuit:
    parts: Any = np.split(
        angles, np.cumsum([len(gate.angles) for gate in circuit.gates], dtype=int)
    )
    gates: list[Any] = [
        replace(gate, angles=own) if isinstance(gate, DiagonalLayer) else gate._replace(angles=own)
        for gate, own in zip(circuit.gates, parts, strict=False)
    ]
    return Circuit(circuit.n, gates)


def unrouted(structure: Structure, write: Callable[[Circuit], Written] = in_parallel) -> Routed:
    """For a device on which all pairs of qubits are connected."""
    from qiskit.circuit import ParameterVector

    require_writable(structure.circuit.cx_count)
    gates, wires = write(structure.circuit)
    symbols = iter(ParameterVector("theta", sum(len(gate.angles) for gate in gates)))
    gates = [gate._replace(angles=tuple(islice(symbols, len(gate.angles)))) for gate in gates]
    return Routed(_program(structure.circuit, Written(gates, wires)), write, structure.circuit)


def two_qubit_gates(program: QuantumCircuit) -> int:
    """How many a routed circuit has."""
    return program.num_nonlocal_gates()


@contextmanager
def translating(program: QuantumCircuit) -> Iterator[None]:
    """Refuse a user's circuit that Qiskit cannot put into the device's gates."""
    from qiskit.transpiler import TranspilerError

    if program.has_control_flow_op():
        raise InputError("A circuit with control flow has no one length. Unroll it.")
    try:
        yield
    except TranspilerError as error:
        reason = error.message.partition(". ")[0]
        raise InputError(f"{reason}. Use standard gates.") from error


def without_idle_controls(circuit: Circuit) -> Circuit:
    """The same circuit, with each multiplexer written out on the controls that it needs."""
    if not any(isinstance(gate, MultiplexedRY) for gate in circuit.gates):
        return circuit
    return Circuit(circuit.n, list(_pruned(circuit)))


def pruned_batches(batch: CircuitBatch, size: int) -> Iterator[CircuitBatch]:
    """Its circuits `without_idle_controls`, which may no longer share one structure."""
    return batches(map(without_idle_controls, batch), lambda n: size)


def _pruned(circuit: Circuit) -> Iterator[Gate | DiagonalLayer]:
    for gate in circuit.gates:
        if isinstance(gate, MultiplexedRY):
            controls, smaller = needed_controls(gate)
            require_writable(smaller.cx_count)
            places = [*controls, gate.target]
            for each in smaller.elementary():
                yield each._replace(qubits=tuple(places[qubit] for qubit in each.qubits))
        else:
            yield gate


def needed_controls(gate: MultiplexedRY) -> tuple[list[int], MultiplexedRY]:
    """The controls that its angles depend on, which on a sparse model are few, and their gate."""
    controls, angles = list[int](), gate.angles
    for qubit in range(gate.target):
        zero, one = angles.reshape(-1, 2, 2 ** len(controls)).swapaxes(0, 1)
        parts = (np.s_[:16, :16], np.s_[:])  # a corner usually settles it
        if all(np.allclose(zero[at], one[at], rtol=0, atol=1e-10) for at in parts):
            angles = zero.ravel()
        else:
            controls.append(qubit)
    return controls, MultiplexedRY(len(controls), angles)


def _program(circuit: Circuit, written: Written) -> QuantumCircuit:
    from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

    bits = ClassicalRegister(circuit.n_bits, "meas")
    program = QuantumCircuit(QuantumRegister(circuit.n, "q"), bits)
    program.compose(qiskit_circuit(circuit, written.gates, measure=False), inplace=True)
    program.barrier()  # or a swap could be routed through a qubit that was already read
    program.measure(written.wires, range(circuit.n))
    return program
