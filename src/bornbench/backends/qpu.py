"""The devices on which circuits are costed, and whose noise can be simulated."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from bornbench.backends import calibration, routing
from bornbench.backends.circuit_use import CircuitLike, GateCounts
from bornbench.backends.scheduling import schedule
from bornbench.errors import InputError, require_at_least, require_positive

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.transpiler import Target

MAX_ROUTED_GATES = 20_000  # on two qubits, in all of a run's circuits before routing
_SHIPPED = ("fez", "torino", "sherbrooke")


class ShotCost(NamedTuple):
    """What one shot of a circuit takes.

    Args:
        two_qubit_gates: After routing.
        depth: The two-qubit gates on its longest path.
        seconds: Of its gates, the readout, a reset and the delay before the next shot.
        error_free_chance: That no gate and no readout goes wrong. Idle qubits' decay is left out.
        is_bound: True if it was not routed, so that the device would do worse.
    """

    two_qubit_gates: int
    depth: int
    seconds: float
    error_free_chance: float
    is_bound: bool = False


@dataclass(frozen=True, kw_only=True)
class Qpu(ABC):
    """A quantum processor: the base of the `qpu` group.

    Args:
        binding_time: The seconds to load each distinct circuit, or set of angles.
    """

    binding_time: float = 0.0

    def __post_init__(self) -> None:
        require_at_least(0, binding_time=self.binding_time)

    @abstractmethod
    def shot_costs(self, circuits: Sequence[CircuitLike | GateCounts]) -> list[ShotCost]:
        """The cost of a shot of each circuit. One that does not fit raises an `InputError`."""

    def as_run(self) -> Qpu:
        """The same device, which charges for the very gates that a back end sends it."""
        return self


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

    def shot_costs(self, circuits: Sequence[CircuitLike | GateCounts]) -> list[ShotCost]:
        return list(map(self._shot_cost, circuits))

    def _shot_cost(self, circuit: CircuitLike | GateCounts) -> ShotCost:
        counts, seconds = schedule(circuit, self.layer_time, self.readout_time, self.reset_time)
        return ShotCost(
            counts.two_qubit_gates,
            counts.depth,
            seconds + self.readout_time + self.reset_time + self.shot_delay,
            (1 - self.two_qubit_error) ** counts.two_qubit_gates
            * (1 - self.one_qubit_error) ** counts.one_qubit_gates
            * (1 - self.readout_error) ** (counts.n + counts.resets),
        )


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
        super().__post_init__()
        require_at_least(0, error_scale=self.error_scale, shot_delay=self.shot_delay or 0)
        require_positive(time_scale=self.time_scale)
        # Loading takes seconds, so it is done this early only where it may be refused.
        if self.name not in _SHIPPED or not find_spec("qiskit_ibm_runtime"):
            calibration.snapshot(self.name)

    @property
    def target(self) -> Target:
        """Its gates, with their scaled errors and times. It is cached, so do not change it."""
        return calibration.scaled_target(self.name, self.error_scale, self.time_scale)

    def route(self, circuit: CircuitLike | QuantumCircuit) -> QuantumCircuit:
        """Lay a circuit out on working qubits, in the device's gates, the same way at any scale.

        Args:
            circuit: Its parameters stay unbound, so that one routing serves all their values.

        Returns:
            A circuit as wide as the device, with bit i of a shot in bit i of the register
            `meas`. A Qiskit circuit that already measures gets no further measurement.
        """
        return routing.device_router(self.name).route(circuit)

    def shot_costs(self, circuits: Sequence[CircuitLike | GateCounts]) -> list[ShotCost]:
        return replace(self.as_run(), route=self.route).shot_costs(circuits)

    def as_run(self) -> TargetQpu:
        router = routing.device_router(self.name)
        delay = calibration.default_delay(calibration.snapshot(self.name)) * self.time_scale
        return TargetQpu(
            binding_time=self.binding_time,
            target=self.target,
            route=router.as_run,
            require_width=router.require_width,
            shot_delay=delay if self.shot_delay is None else self.shot_delay,
        )


@dataclass(frozen=True, kw_only=True)
class TargetQpu(Qpu):
    """A device that a Qiskit `Target` describes.

    Args:
        target: With the times of its gates. One with no error counts as perfect.
        route: Lays a circuit out on it.
        require_width: Refuses more qubits than it has.
        shot_delay: The seconds between shots.
    """

    target: Target
    route: Callable[[CircuitLike], QuantumCircuit]
    require_width: Callable[[int], None]
    shot_delay: float

    def shot_costs(self, circuits: Sequence[CircuitLike | GateCounts]) -> list[ShotCost]:
        for circuit in circuits:
            self.require_width(circuit.n)
        best = self._at_its_best()
        bounds = [cost._replace(is_bound=True) for cost in best.shot_costs(circuits)]
        if sum(bound.two_qubit_gates for bound in bounds) > MAX_ROUTED_GATES:
            return bounds
        return [
            bound if isinstance(circuit, GateCounts) else self._routed_cost(circuit, best)
            for circuit, bound in zip(circuits, bounds, strict=True)
        ]

    def _routed_cost(self, circuit: CircuitLike, best: IdealQpu) -> ShotCost:
        routed, target = self.route(circuit), self.target
        place = {qubit: index for index, qubit in enumerate(routed.qubits)}
        steps = [step for step in routed.data if step.name not in ("barrier", "delay", "rz")]
        known = [target[step.name].get(tuple(map(place.get, step.qubits))) for step in steps]
        if any(each is None or each.duration is None for each in known):
            raise InputError("The target does not give the time of every gate.")
        return ShotCost(
            routing.two_qubit_gates(routed),
            routed.depth(lambda step: len(step.qubits) == 2 and step.name != "barrier"),
            routed.estimate_duration(target) + best.reset_time + best.shot_delay,
            math.prod(1 - (each.error or 0) for each in known),
        )

    def _at_its_best(self) -> IdealQpu:
        """With all pairs connected, and its quickest and cleanest gates everywhere."""
        target = self.target
        pairs = [gate[at] for gate in target.values() for at in gate if at and len(at) == 2]
        readouts, resets = target["measure"].values(), target.get("reset", target["measure"])
        return IdealQpu(
            layer_time=_least("duration", pairs),
            readout_time=_least("duration", readouts),
            reset_time=_least("duration", resets.values()),
            shot_delay=self.shot_delay,
            two_qubit_error=_least("error", pairs),
            readout_error=_least("error", readouts),
        )


def is_timed(target: Target) -> bool:
    """Whether it describes a device. A simulator's target has gates and no times."""
    return "measure" in target and _least("duration", target["measure"].values()) > 0


def _least(name: str, properties: Iterable[Any]) -> float:
    values = (getattr(each, name, None) for each in properties)
    return min((value for value in values if value is not None), default=0.0)
