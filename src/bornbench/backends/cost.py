"""What a run's circuits would take on a device, as metrics and notes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bornbench.backends.circuit_use import CircuitUse
from bornbench.backends.qpu import Qpu
from bornbench.errors import InputError


class DeviceCost(NamedTuple):
    """Figures to log, and the sentences that qualify them."""

    metrics: dict[str, float]
    notes: list[str]


def device_cost(uses: Sequence[CircuitUse], qpu: Qpu) -> DeviceCost:
    """Cost circuits on a device, without simulating them.

    Args:
        uses: The circuits and their shots.
        qpu: The device.

    Returns:
        For sampling: `device_seconds`, `device_shots`, and the means over shots of
        `two_qubit_gates`, `depth` and `error_free_chance`. Also `device_setup_seconds`, and
        `device_bound` if a circuit was too long to route. Only a note, if one does not fit.
    """
    if not (uses := [use for use in uses if use.shots]):
        return DeviceCost({}, [])
    distinct = {id(use.circuit): use for use in uses}
    try:
        costs = qpu.shot_costs([use.made() for use in distinct.values()])
    except InputError as error:
        return DeviceCost({}, [f"There are no device figures. {error}"])
    cost_of = dict(zip(distinct, costs, strict=True))
    metrics = {"device_seconds": 0.0, "device_setup_seconds": 0.0}
    for use in uses:
        name = "device_setup_seconds" if use.stage == "setup" else "device_seconds"
        metrics[name] += use.shots * cost_of[id(use.circuit)].seconds
        metrics[name] += use.bindings * qpu.binding_time
    if sampling := [use for use in uses if use.stage == "sampling"]:
        shots = [float(use.shots) for use in sampling]
        metrics["device_shots"] = sum(shots)
        for name in "two_qubit_gates", "depth", "error_free_chance":
            values = [getattr(cost_of[id(use.circuit)], name) for use in sampling]
            metrics[name] = float(np.average(values, weights=shots))
    if not any(cost.is_bound for cost in costs):
        return DeviceCost(metrics, [])
    note = (
        "The circuits are too long to route, so the device figures are bounds: they take all pairs "
        "as connected and every gate as the device's best. The real cost is higher."
    )
    return DeviceCost(metrics | {"device_bound": 1}, [note])
