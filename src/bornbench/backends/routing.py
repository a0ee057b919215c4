"""Circuits laid out on a calibrated device, in its own gates."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from bornbench.backends.batch import CircuitBatch
from bornbench.backends.calibration import scaled_target, working_qubits
from bornbench.backends.circuit_use import CircuitLike
from bornbench.backends.zz_layouts import Written, ways_to_write
from bornbench.circuits.circuit import Circuit, qiskit_circuit, require_writable
from bornbench.errors import InputError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.transpiler import PassManager

OPTIMIZATION_LEVEL = 2


def route(circuit: CircuitLike | QuantumCircuit, name: str) -> QuantumCircuit:
    """Transpile a circuit for a device; see `CalibratedQpu.route`."""
    if isinstance(circuit, Circuit):
        _require_fit(circuit, name)
        programs = [_program(circuit, write(circuit)) for write in ways_to_write(circuit)]
        return min(map(_pass_manager(name).run, programs), key=two_qubit_gates)
    program = circuit.to_qiskit() if hasattr(circuit, "to_qiskit") else circuit
    require_width(program.num_qubits, name)
    if program is not circuit or "measure" not in program.count_ops():
        program = program.measure_all(inplace=False)
    with translating():
        return _pass_manager(name).run(program)


def route_batch(batch: CircuitBatch, name: str) -> tuple[QuantumCircuit, np.ndarray]:
    """Transpile a batch once; see `CalibratedQpu.route_batch`."""
    from qiskit.circuit import ParameterVector

    first, routed = batch.circuits[0], {}
    _require_fit(first, name)
    for write in ways_to_write(first):
        gates, wires = write(first)
        symbols = iter(ParameterVector("theta", sum(len(gate.angles) for gate in gates)))
        gates = [gate._replace(angles=tuple(islice(symbols, len(gate.angles)))) for gate in gates]
        routed[write] = _pass_manager(name).run(_program(first, Written(gates, wires)))
    write, program = min(routed.items(), key=lambda item: two_qubit_gates(item[1]))
    values = np.array([[a for gate in write(each).gates for a in gate.angles] for each in batch])
    # Rotations that no measurement can see are dropped, with their parameters.
    return program, values[:, [parameter.index for parameter in program.parameters]]


def two_qubit_gates(program: QuantumCircuit) -> int:
    """How many a routed circuit has."""
    return program.num_nonlocal_gates()


def require_width(n: int, name: str) -> None:
    """Refuse a circuit that is wider than the device's working part."""
    if n > working_qubits(name):
        raise InputError(
            f"{name} has {working_qubits(name)} connected working qubits, and the circuit needs "
            f"{n:,}. Use a smaller model, or qpu=ideal."
        )


@contextmanager
def translating() -> Iterator[None]:
    """Refuse a user's circuit that Qiskit cannot put into the device's gates."""
    from qiskit.transpiler import TranspilerError

    try:
        yield
    except TranspilerError as error:
        reason = error.message.partition(". ")[0]
        raise InputError(f"{reason}. Use standard gates, without control flow.") from error


def _require_fit(circuit: Circuit, name: str) -> None:
    require_width(circuit.n, name)
    require_writable(circuit.cx_count)


def _program(circuit: Circuit, written: Written) -> QuantumCircuit:
    from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

    bits = ClassicalRegister(circuit.n_bits, "meas")
    program = QuantumCircuit(QuantumRegister(circuit.n, "q"), bits)
    program.compose(qiskit_circuit(circuit, written.gates, measure=False), inplace=True)
    program.barrier()  # or a swap could be routed through a qubit that was already read
    program.measure(written.wires, range(circuit.n))
    return program


@cache
def _pass_manager(name: str) -> PassManager:
    from qiskit.transpiler import generate_preset_pass_manager

    return generate_preset_pass_manager(
        OPTIMIZATION_LEVEL, target=scaled_target(name), seed_transpiler=0
    )
