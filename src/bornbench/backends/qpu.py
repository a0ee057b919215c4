"""The devices on which circuits are costed, and whose noise can be simulated."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bornbench.backends import calibration
from bornbench.backends.circuit_use import CircuitLike
from bornbench.errors import InputError, require_at_least, require_positive

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.transpiler import Target


@dataclass(frozen=True, kw_only=True)
class Qpu:
    """A quantum processor: the base of the `qpu` group."""


@dataclass(frozen=True, kw_only=True)
class IdealQpu(Qpu):
    """A device that is generous on purpose. Times are in seconds.

    It has any number of qubits, all pairs connected, and one-qubit gates that take no time.

    Args:
        layer_time: Of a layer of two-qubit gates. A CX and a ZZ rotation are each one gate.
        readout_time: Of a measurement.
        reset_time: Of a reset, which also starts each shot.
        shot_delay: The wait between shots.
        two_qubit_error: The chance that a two-qubit gate goes wrong.
        one_qubit_error: The same for a one-qubit gate.
        readout_error: The chance that a bit is misread.
    """

    layer_time: float = 84e-9
    readout_time: float = 1.56e-6
    reset_time: float = 1e-6
    shot_delay: float = 0.0
    two_qubit_error: float = 0.0
    one_qubit_error: float = 0.0
    readout_error: float = 0.0

    def __post_init__(self) -> None:
        require_at_least(0, **vars(self))
        require_positive(readout_time=self.readout_time)
        for name, value in vars(self).items():
            if name.endswith("_error") and value > 1:
                raise InputError(f"{name} is a chance, so it must be at most 1, not {value}.")


@dataclass(frozen=True, kw_only=True)
class CalibratedQpu(Qpu):
    """An IBM device, as a calibration snapshot in qiskit-ibm-runtime has it. Nothing is contacted.

    Args:
        name: The snapshot, such as `fez` for `FakeFez`.
        error_scale: Multiplies every gate and readout error, and divides T1 and T2.
        time_scale: Multiplies every duration and the default delay. T1 and T2 follow, so that the
            errors stay as they are.
        shot_delay: The seconds between shots. By default the device's own.
    """

    name: str
    error_scale: float = 1.0
    time_scale: float = 1.0
    shot_delay: float | None = None

    def __post_init__(self) -> None:
        require_at_least(0, error_scale=self.error_scale, shot_delay=self.shot_delay or 0)
        require_positive(time_scale=self.time_scale)

    @property
    def target(self) -> Target:
        """Its gates, with their scaled errors and times. It is cached, so do not change it."""
        return calibration.scaled_target(self.name, self.error_scale, self.time_scale)

    def route(self, circuit: CircuitLike | QuantumCircuit) -> QuantumCircuit:
        """Lay a circuit out on working qubits, in the device's gates, the same way at any scale.

        Args:
            circuit: Its parameters stay unbound, so that one routing serves all their values.

        Returns:
            A circuit as wide as the device, with qubit i measured into bit i of the register
            `meas`. A Qiskit circuit that already measures gets no further measurement.
        """
        return calibration.route(circuit, self.name)
