"""IBM's calibration snapshots as Qiskit targets."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from bornbench.errors import unknown
from bornbench.formats.extras import optional_module

if TYPE_CHECKING:
    from qiskit.transpiler import Target
    from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

# A gate or a readout that fails this often is out of service. IBM marks dead gates with 1.
DEAD_ERROR = 0.25


@cache
def snapshot(name: str) -> FakeBackendV2:
    """The fake back end of a device, which reads only the files that came with its package."""
    provider = optional_module("qiskit_ibm_runtime.fake_provider", "ibm", "Calibrated devices")
    classes = {
        each.removeprefix("Fake").removesuffix("V2").lower(): kind
        for each, kind in vars(provider).items()
        if each.startswith("Fake") and hasattr(kind, "props_filename")
    }
    if name not in classes:
        raise unknown("device", name, sorted(classes))
    return classes[name]()


@lru_cache(maxsize=16)
def scaled_target(name: str, error_scale: float = 1.0, time_scale: float = 1.0) -> Target:
    """A device's working gates, with errors and times multiplied and T2 held to 2 T1."""
    from qiskit.providers import QubitProperties
    from qiskit.transpiler import InstructionProperties, Target

    source = snapshot(name).target
    stretch = time_scale / error_scale if error_scale else float("inf")
    qubits = []
    for qubit in source.qubit_properties:
        t1 = qubit.t1 or float("inf")
        qubits.append(QubitProperties(t1 * stretch, min(qubit.t2 or 2 * t1, 2 * t1) * stretch))
    target = Target(
        num_qubits=source.num_qubits, dt=source.dt * time_scale, qubit_properties=qubits
    )
    works = _working(source)

    def scale(known: InstructionProperties) -> InstructionProperties:
        error = min(_error(known) * error_scale, 0.5)
        return InstructionProperties((known.duration or 0) * time_scale, error)

    for gate, places in source.items():
        if None not in places:
            scaled = {
                qubits: known and scale(known)
                for qubits, known in places.items()
                if len(qubits) == 1 or works(qubits, known)
            }
            target.add_instruction(source.operation_from_name(gate), scaled, name=gate)
    return target


def _error(properties: Any) -> float:
    return getattr(properties, "error", 0) or 0.0


def _working(target: Target) -> Callable[[tuple[int, ...], Any], bool]:
    """The test of whether a two-qubit gate, and both of its qubits, are in service."""
    dead = {
        qubit
        for gate in ("measure", "sx")
        for (qubit,), known in target[gate].items()
        if _error(known) >= DEAD_ERROR
    }
    return lambda qubits, known: _error(known) < DEAD_ERROR and dead.isdisjoint(qubits)


def default_delay(device: Any) -> float:
    """The seconds that a Qiskit back end waits between shots; 0 if it does not say."""
    settings = device.configuration() if hasattr(device, "configuration") else device
    return getattr(settings, "default_rep_delay", None) or 0.0
