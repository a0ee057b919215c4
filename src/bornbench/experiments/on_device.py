"""What the experiments share in costing their circuits on a device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from bornbench.backends import CircuitUse, Qpu, device_cost
from bornbench.experiments.result import Result

if TYPE_CHECKING:  # so that a classical run's identity does not depend on the simulators
    from bornbench.backends import Backend

DEVICE_METRICS = ("two_qubit_gates", "depth", "error_free_chance", "device_*")


def backend_of(part: object) -> Backend | None:
    """Where a sampler or a model runs its circuits, if it has such a field."""
    backend = getattr(part, "backend", None)
    return backend if hasattr(backend, "own_qpu") else None


def runs_circuits(part: object) -> bool:
    """Whether a sampler or a model does: if it says so, or else if it takes a back end."""
    return getattr(part, "runs_circuits", hasattr(part, "backend"))


def unless_circuits(part: object) -> tuple[str, ...]:
    """An experiment's `unused_groups`, which stay out of its run's identity and params."""
    return () if runs_circuits(part) else ("qpu",)


def with_device_cost(
    result: Result, uses: Sequence[CircuitUse], qpu: Qpu, backend: Backend | None = None
) -> Result:
    """The result, with what these circuits would take on the device."""
    cost = device_cost(uses, qpu, backend)
    metrics = {**cost.metrics, **result.metrics}
    return replace(result, metrics=metrics, notes=[*result.notes, *cost.notes])
