"""What a run's circuits would take on a device, as metrics and notes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bornbench.backends.circuit_use import CircuitUse
from bornbench.backends.qpu import Qpu, TargetQpu
from bornbench.errors import InputError

if TYPE_CHECKING:
    from bornbench.backends.base import Backend


class DeviceCost(NamedTuple):
    """Figures to log, and the sentences that qualify them."""

    metrics: dict[str, float]
    notes: list[str]


def device_cost(uses: Sequence[CircuitUse], qpu: Qpu, backend: Backend | None = None) -> DeviceCost:
    """Cost circuits on a device, without simulating them.

    Args:
        uses: The circuits and their shots.
        qpu: The device.
        backend: Where they ran. If that is a device or simulates one, they are costed on it.

    Returns:
        For sampling: `device_seconds`, `device_shots`, and the means over shots of
        `two_qubit_gates`, `depth` and `error_free_chance`. Also `device_setup_seconds`, and
        the flags `device_bound`, if a circuit was too long to route; `device_is_target`, if the
        device is a SamplerV2's target; and `device_noiseless`, if the device has errors that the
        shots lack. Only a note, if a circuit does not fit.
    """
    if not (uses := [use for use in uses if use.shots]):
        return DeviceCost({}, [])
    distinct = {id(use.circuit): use for use in uses}
    own = backend.own_qpu() if backend else None
    try:
        costs = (own or qpu).shot_costs([use.made() for use in distinct.values()])
    except InputError as error:
        return DeviceCost({}, [f"There are no device figures. {error}"])
    cost_of = dict(zip(distinct, costs, strict=True))
    metrics = {"device_seconds": 0.0, "device_setup_seconds": 0.0}
    for use in uses:
        name = "device_setup_seconds" if use.stage == "setup" else "device_seconds"
        metrics[name] += use.shots * cost_of[id(use.circuit)].seconds
        metrics[name] += use.bindings * max(qpu.binding_time, (own or qpu).binding_time)
    if sampling := [use for use in uses if use.stage == "sampling"]:
        shots = [float(use.shots) for use in sampling]
        metrics["device_shots"] = sum(shots)
        for name in "two_qubit_gates", "depth", "error_free_chance":
            values = [getattr(cost_of[id(use.circuit)], name) for use in sampling]
            metrics[name] = float(np.average(values, weights=shots))
    notes = []
    if any(cost.is_bound for cost in costs):
        metrics["device_bound"] = 1
        notes.append(
            "The circuits are too long to route, so the device figures are bounds: they take all "
            "pairs as connected and every gate as the device's best. The real cost is higher."
        )
    if backend and not own and not backend.is_simulator:
        notes.append("The back end does not describe its device, so the device figures are qpu's.")
    if isinstance(own, TargetQpu) and not hasattr(backend, "qpu"):
        metrics["device_is_target"] = 1
        notes.append(
            "The device figures are those of the back end's target, with "
            f"{1e6 * own.shot_delay:g} microseconds between shots, and not qpu's."
        )
    chance = metrics.get("error_free_chance", 1)
    if chance < 1 and not (backend and backend.has_device_noise):
        metrics["device_noiseless"] = 1
        notes.append(
            f"The scores and rates are without the device's noise, though only {100 * chance:.3g}% "
            f"of its shots would see no error.{' backend=qpu adds it.' if backend else ''}"
        )
    return DeviceCost(metrics, notes)
