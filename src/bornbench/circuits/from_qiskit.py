"""A Qiskit circuit in our own gates, so that any back end can run it."""

from __future__ import annotations

import math
from itertools import groupby
from typing import TYPE_CHECKING, Any

from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate
from bornbench.errors import InputError
from bornbench.formats.programs import operation_names

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

_BASIS = ["x", "h", "ry", "rz", "cx", "rzz"]
_IDLE = {"barrier", "delay", "id"}
_Step = tuple[str, tuple[int, ...], tuple[float, ...]]  # name, qubits, angles


def circuit_from_qiskit(program: QuantumCircuit) -> tuple[Circuit, int]:
    """Rewrite a circuit whose measurements, if it has any, come last.

    Args:
        program: With every parameter bound. It may have been transpiled for a device.

    Returns:
        The circuit, and how many of its qubits are read. Those come first, in the order of the
        classical bits that they are measured into. If nothing is measured, all are read. Qubits
        that are neither used nor read are dropped.
    """
    from qiskit import transpile
    from qiskit.transpiler import TranspilerError

    _require_plain(program)
    try:
        written = transpile(program, basis_gates=_BASIS, optimization_level=0)
    except TranspilerError as error:
        raise InputError(f"Define each of the circuit's gates. {error.message}") from None
    steps, measured = _steps(written)
    read = [measured[bit] for bit in sorted(measured)]
    if not read:
        layout = program.layout
        read = layout.final_index_layout() if layout else list(range(program.num_qubits))
    used = sorted({qubit for _, qubits, _ in steps for qubit in qubits} - set(read))
    place = {qubit: index for index, qubit in enumerate([*read, *used])}
    placed = [(name, tuple(map(place.__getitem__, on)), angles) for name, on, angles in steps]
    return Circuit(len(place), _gates(placed)), len(read)


def _require_plain(program: QuantumCircuit) -> None:
    if names := [parameter.name for parameter in program.parameters]:
        raise InputError(
            f"The circuit has {len(names)} unbound parameters, such as {names[0]}. "
            "Save it after assign_parameters."
        )
    if program.has_control_flow_op():
        raise InputError("The circuit has branches or loops. Write its gates out in a row.")
    if "state_preparation" in operation_names(program):
        raise InputError(
            "Qiskit can decompose StatePreparation and initialize into a wrong state. Save the "
            "gates themselves, or use sampler=amplitude."
        )


def _steps(written: QuantumCircuit) -> tuple[list[_Step], dict[int, int]]:
    """The gates, and the qubit that each classical bit holds."""
    steps: list[_Step] = []
    measured: dict[int, int] = {}
    touched: set[int] = set()
    ended: set[int] = set()
    for instruction in written.data:
        name = instruction.name
        qubits = tuple(written.find_bit(qubit).index for qubit in instruction.qubits)
        if name in _IDLE or (name == "reset" and touched.isdisjoint(qubits)):
            continue
        if name == "reset" or not ended.isdisjoint(qubits):
            raise InputError(
                f"Qubit {min(ended.intersection(qubits) or qubits)} is reset, or used after it is "
                "measured. Measure each qubit at most once, at the end."
            )
        touched.update(qubits)
        if name == "measure":
            if (bit := written.find_bit(instruction.clbits[0]).index) in measured:
                raise InputError(f"Two qubits are measured into bit {bit}. Give each its own.")
            measured[bit] = qubits[0]
            ended.update(qubits)
        elif name in _BASIS:
            angles = tuple(map(float, instruction.params))
            if not all(map(math.isfinite, angles)):
                raise InputError(f"An angle on qubit {qubits[0]} is not finite. Correct it.")
            steps.append((name, qubits, angles))
        else:
            raise InputError(f"The circuit's {name} is not a gate. Take it out.")
    return steps, measured


def _gates(steps: list[_Step]) -> list[Gate | DiagonalLayer]:
    """ZZ rotations are gathered into as few layers as their order allows, such as QAOA's."""
    reached: dict[int, int] = {}
    staged: list[tuple[int, Any]] = []
    for step in steps:
        name, qubits, _ = step
        stage = max(reached.get(qubit, 0) for qubit in qubits)
        if name != "rz":  # ZZ rotations take the odd stages, and a Z rotation suits either kind
            stage += stage % 2 != (name == "rzz")
        reached |= dict.fromkeys(qubits, stage)
        staged.append((stage, step))
    gates: list[Gate | DiagonalLayer] = []
    for stage, members in groupby(sorted(staged, key=lambda each: each[0]), lambda each: each[0]):
        run = [Gate(*step) for _, step in members]
        if stage % 2:
            angles = [-gate.angles[0] / 2 for gate in run]
            gates.append(DiagonalLayer.from_subsets([gate.qubits for gate in run], angles))
        else:
            gates += run
    return gates
