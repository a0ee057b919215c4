"""A device's errors, written into a routed circuit that is cut down to the qubits in use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bornbench.backends.batch import Structure
from bornbench.backends.qpu import CalibratedQpu, IdealQpu, Qpu
from bornbench.backends.routing import Routed, device_router, unrouted
from bornbench.errors import InputError
from bornbench.kernels import pauli_transfer as kernels

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit_aer.noise import QuantumError

MAX_DENSITY_BITS = 24  # two a qubit, and one for each measurement mid-way

_PROJECTORS = np.zeros((2, 4, 4))
_PROJECTORS[:, ::3, ::3] = [[[0.5, 0.5], [0.5, 0.5]], [[0.5, -0.5], [-0.5, 0.5]]]


@dataclass(frozen=True, eq=False)
class Channel:
    """One of Aer's errors. Unlike that, it can be a key."""

    error: QuantumError


class Step(NamedTuple):
    """A gate, reset or measurement, and the error after it.

    `argument` is a rotation's angle, perhaps in parameters, or the bit that a measurement fills.
    """

    name: str
    qubits: tuple[int, ...]
    argument: Any = None
    noise: Channel | None = None


@dataclass(frozen=True, eq=False)
class NoisyCircuit:
    """Circuits of one structure as a device runs them.

    Args:
        routed: Gives their angles.
        steps: On qubits numbered from 0.
        width: The qubits in use, which routing can make more than the circuit's.
        misread: For each bit of a shot, the chance that it is flipped.
        n: How many of those bits are read at the end. The others follow them.
    """

    routed: Routed
    steps: list[Step]
    width: int
    misread: np.ndarray
    n: int

    @property
    def density_bits(self) -> int:
        """The log of the size of the density matrices of all mid-way outcomes."""
        return 2 * self.width + len(self.misread) - self.n

    @cached_property
    def two_qubit_gates(self) -> int:
        return sum(len(step.qubits) == 2 for step in self.steps)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Of each whole shot, readout errors included, at these values of the parameters."""
        (offsets, slopes), state = self._angles, np.empty(2**self.density_bits)
        *program, outcomes = self._transfer_matrices
        kernels.evolve_paulis(state, self.width, *program, offsets + slopes @ values)
        table = state[outcomes].clip(min=0)
        return table / table.sum()

    def to_aer(self, values: np.ndarray) -> QuantumCircuit:
        """The circuit with all its errors but those of readout."""
        return self._aer_program.assign_parameters(values, strict=False)

    @cached_property
    def _aer_program(self) -> QuantumCircuit:
        from qiskit import QuantumCircuit

        program = QuantumCircuit(self.width, len(self.misread))
        for name, qubits, argument, noise in self.steps:
            if name == "measure":
                program.measure(*qubits, argument)
            else:
                getattr(program, name)(*([] if argument is None else [argument]), *qubits)
            if noise:
                program.append(noise.error, qubits)
        return program

    @cached_property
    def _angles(self) -> tuple[np.ndarray, Any]:
        """The rotations' angles, which routing leaves affine in the parameters."""
        from scipy.sparse import dok_array

        angles = [step.argument for step in self.steps if step.name in ("ry", "rz")]
        column = {symbol: k for k, symbol in enumerate(self.routed.program.parameters)}
        offsets, slopes = np.empty(len(angles)), dok_array((len(angles), len(column)))
        for row, angle in enumerate(angles):
            zeros = dict.fromkeys(getattr(angle, "parameters", ()), 0.0)
            offsets[row] = float(angle.bind(zeros) if zeros else angle)
            for symbol in zeros:
                at_one = float(angle.bind(zeros | {symbol: 1.0}))
                slopes[row, column[symbol]] = at_one - offsets[row]
        return offsets, slopes.tocsr()

    @cached_property
    def _transfer_matrices(self) -> tuple[np.ndarray, ...]:
        """The arguments of `evolve_paulis`, and where it leaves each outcome's probability."""
        rows, singles, pairs = [], list[np.ndarray](), list[np.ndarray]()
        strides, turns, branches = [0] * len(self.misread), 0, 0
        for name, qubits, bit, noise in self.steps:
            ends = qubits[0], qubits[-1]
            if name == "measure":
                read = _PROJECTORS + self.misread[bit] * (_PROJECTORS[::-1] - _PROJECTORS)
                if bit < self.n:  # leaves the chances of 0 and 1 in the places of I and X
                    rows.append((kernels.SINGLE, *ends, len(singles)))
                    singles.append(np.pad(read[:, 0], ((0, 2), (0, 0))))
                    strides[bit] = 4 ** qubits[0]
                else:
                    rows.append((kernels.BRANCH, *ends, len(singles)))
                    singles += list(read)
                    strides[bit], branches = 4**self.width << branches, branches + 1
                continue
            if name in ("ry", "rz"):
                rows.append((kernels.RY if name == "ry" else kernels.RZ, *ends, turns))
                name, turns = "id", turns + 1
            if noise or name != "id":
                kind, table = (
                    (kernels.PAIR, pairs) if len(qubits) == 2 else (kernels.SINGLE, singles)
                )
                rows.append((kind, *ends, len(table)))
                table.append(_transfer_matrix(name, noise))
        outcomes = np.zeros(1, np.int64)
        for stride in strides:
            outcomes = np.append(outcomes, outcomes + stride)
        return np.array(rows), np.array(singles), np.reshape(pairs, (-1, 16, 16)), outcomes


@lru_cache(maxsize=256)
def noisy_circuit(structure: Structure, qpu: Qpu, twirled: bool) -> NoisyCircuit:
    """Route circuits of one structure, and add the errors.

    Args:
        structure: Of the circuits.
        qpu: The device.
        twirled: Average each two-qubit gate's error over its Pauli twirls, as a new twirl in each
            shot would.
    """
    circuit = structure.circuit
    if isinstance(qpu, IdealQpu):
        routed = unrouted(structure)
        steps = list(_with_pauli_errors(_steps(routed.program), qpu))
        misread = np.full(circuit.n_bits, qpu.readout_error)
        return NoisyCircuit(routed, steps, circuit.n, misread, circuit.n)
    if not isinstance(qpu, CalibratedQpu):
        raise InputError(f"{type(qpu).__name__} has no noise model. Use qpu=ideal, or qpu=fez.")
    routed = device_router(qpu.name).route_structure(structure)
    steps, places, misread = [], dict[int, int](), np.empty(circuit.n_bits)
    for name, qubits, argument, _ in _steps(routed.program):
        if name == "measure":
            misread[argument] = qpu.target[name][qubits].error
        in_use = tuple(places.setdefault(qubit, len(places)) for qubit in qubits)
        noise = _device_error(qpu, name, qubits, twirled and len(qubits) == 2)
        steps.append(Step(name, in_use, argument, noise))
    return NoisyCircuit(routed, steps, len(places), misread, circuit.n)


def _steps(program: QuantumCircuit) -> Iterator[Step]:
    index = {bit: k for bits in (program.qubits, program.clbits) for k, bit in enumerate(bits)}
    for step in program.data:
        if step.name != "barrier":
            arguments: list[Any] = [*step.params, *(index[bit] for bit in step.clbits)]
            yield Step(step.name, tuple(index[qubit] for qubit in step.qubits), *arguments)


def _with_pauli_errors(steps: Iterator[Step], qpu: IdealQpu) -> Iterator[Step]:
    """As it is costed: a ZZ rotation is one gate, and so is a run of one-qubit gates."""
    one, two = _depolarising(qpu.one_qubit_error, 1), _depolarising(qpu.two_qubit_error, 2)
    turned = set[int]()
    for step in steps:
        name, qubits, angle, _ = step
        if name in ("measure", "reset") or len(qubits) == 2:
            turned.difference_update(qubits)
        elif qubits[0] not in turned:
            turned.update(qubits)
            step = step._replace(noise=one)  # it commutes with the rest of the run
        if name == "rzz":
            yield from (Step("cx", qubits), Step("rz", qubits[1:], angle))
        yield Step("cx", qubits, None, two) if len(qubits) == 2 else step


@lru_cache(maxsize=64)
def _depolarising(chance: float, n: int) -> Channel | None:
    from qiskit_aer.noise import depolarizing_error

    return Channel(depolarizing_error(chance * 4**n / (4**n - 1), n)) if chance else None


@lru_cache(maxsize=4096)
def _device_error(
    qpu: CalibratedQpu, name: str, qubits: tuple[int, ...], twirled: bool
) -> Channel | None:
    """Aer's model: decay for the gate's length, and depolarising to make up its measured error."""
    from qiskit.quantum_info import Chi, pauli_basis
    from qiskit.transpiler import Target
    from qiskit_aer.noise import pauli_error
    from qiskit_aer.noise.device import basic_device_gate_errors

    if twirled and (plain := _device_error(qpu, name, qubits, False)):
        chances = Chi(plain.error.to_quantumchannel()).data.diagonal().real.clip(min=0)
        terms = zip(pauli_basis(2), chances / chances.sum(), strict=True)
        return Channel(pauli_error(list(terms)))
    whole, places = qpu.target, tuple(range(len(qubits)))
    part = Target(qubit_properties=[whole.qubit_properties[qubit] for qubit in qubits])
    part.add_instruction(whole.operation_from_name(name), {places: whole[name][qubits]})
    errors = (error for *_, error in basic_device_gate_errors(target=part))
    return next((Channel(error) for error in errors if not error.ideal()), None)


@lru_cache(maxsize=4096)
def _transfer_matrix(name: str, noise: Channel | None) -> np.ndarray:
    from qiskit.circuit.library import get_standard_gate_name_mapping
    from qiskit.quantum_info import PTM

    gate = PTM(get_standard_gate_name_mapping()[name]).data.real
    return PTM(noise.error.to_quantumchannel()).data.real @ gate if noise else gate
