"""The IQP paper's generator of fields: all gates up to a weight, of which the first few move.

Gates are ordered by weight and then lexicographically. The gate on no qubits comes first, as the
paper's counts imply, though it changes nothing. The paper estimates MMD^2 from 500 samples a step;
here it and its gradient are exact.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from bornbench.backends import CircuitUse
from bornbench.circuits.circuit import Circuit
from bornbench.data.bits import Bits
from bornbench.errors import require_at_least
from bornbench.generators.base import unmoved
from bornbench.generators.field_base import Anchors
from bornbench.generators.gate_model import load_libraries
from bornbench.generators.latent import Adaptation, LatentFlow
from bornbench.iqp.devices import DeviceName, require_device
from bornbench.iqp.exact import ExactEngine
from bornbench.iqp.gates import GateSet, count_up_to_weight
from bornbench.mmd import mask_rates
from bornbench.optimizers import Objective, require_settings


@dataclass(frozen=True, kw_only=True)
class CoreTraining:
    """The `train` keys of `IqpPublished`.

    Args:
        steps: Of Adam, for the core.
        lr: Their first learning rate.
    """

    steps: int = 30_000
    lr: float = 1e-3

    def __post_init__(self) -> None:
        require_settings("adam", self.steps, self.lr)


class IqpFamily:
    """IQP circuits of these gates under latent adaptation, with the exact MMD^2 as their loss."""

    def __init__(
        self, gates: GateSet, device: DeviceName, bandwidths: tuple[float, ...] = (1.0,)
    ) -> None:
        self._engine, self._bandwidths = ExactEngine(gates, device), bandwidths

    def core_objective(self, points: Bits, latent: np.ndarray) -> Objective:
        whole = self._mmd(points)

        def objective(core: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = whole(np.concatenate([latent, core]))
            return loss, gradient[len(latent) :]

        return objective

    def latent_objective(self, points: Bits, core: np.ndarray) -> Objective:
        whole = self._mmd(points)

        def objective(latent: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = whole(np.concatenate([latent, core]))
            return loss, gradient[: len(latent)]

        return objective

    def distributions(self, core: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        return lambda latent: self._engine.probabilities(np.concatenate([latent, core]))

    def _mmd(self, points: Bits) -> Objective:
        return self._engine.mmd_objective(points, self._bandwidths, np.random.default_rng(0))


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedIqpPublished(LatentFlow):
    """What `IqpPublished` fits. See `LatentFlow`.

    Attributes:
        max_weight: It has all gates on up to so many qubits.
    """

    max_weight: int
    device: DeviceName = "cpu"

    size_field: ClassVar = "max_weight"
    made_by: ClassVar = "model=iqp_published"

    @cached_property
    def gates(self) -> GateSet:
        return GateSet.up_to_weight(self.codec.n, self.max_weight, empty=True)

    def circuit(self, time: float) -> Circuit:
        (latent,) = self.latents(np.array([time]))
        return self.gates.circuit(np.concatenate([latent, self.trajectory.core]))

    def circuit_uses(self, times: np.ndarray) -> list[CircuitUse]:
        return [CircuitUse(self.circuit(times[0]), self.shots * len(times), len(times))]

    def family(self) -> IqpFamily:
        return IqpFamily(self.gates, self.device)

    def family_size(self) -> int:
        return 1 + count_up_to_weight(self.codec.n, self.max_weight)


@dataclass(frozen=True, kw_only=True)
class IqpPublished(Adaptation):
    """The IQP paper's model of a field series. It also takes the keys of `Adaptation`.

    Args:
        max_weight: All gates on up to so many qubits.
        bandwidths: The sigmas of the MMD's kernel.
        latent_scale: The standard deviation of the latent's first angles.
        core_scale: That of the phase which all the core's first angles give a state together.
        train: The `train` keys.
        device: `cpu` or `cuda`.
    """

    max_weight: int = 6
    bandwidths: tuple[float, ...] = (0.25,)
    latent_lr: float = 5e-6
    latent_scale: float = 1.0
    core_scale: float = 0.1
    train: CoreTraining = field(default_factory=CoreTraining)
    device: DeviceName = "cpu"

    runs_circuits: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, max_weight=self.max_weight)
        require_at_least(0, latent_scale=self.latent_scale, core_scale=self.core_scale)
        mask_rates(self.bandwidths)
        require_device(self.device)

    def load_libraries(self) -> None:
        """Load what training would, so that it stays out of the timings."""
        load_libraries(self.device)

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedIqpPublished:
        gates = GateSet.up_to_weight(anchors.codec.n, self.max_weight, empty=True)
        start = rng.normal(size=len(gates))
        start[: self.latent_size] *= self.latent_scale
        start[self.latent_size :] *= self.core_scale / math.sqrt(len(gates))
        family = IqpFamily(gates, self.device, self.bandwidths)
        trajectory, curves = self.adapt(
            family, start, anchors, rng, steps=self.train.steps, lr=self.train.lr
        )
        return TrainedIqpPublished(
            trajectory=trajectory,
            codec=anchors.codec,
            shots=self.shots,
            decoder=self.decoder,
            max_weight=self.max_weight,
            device=self.device,
            curves=curves,
            metrics={"n_params_per_time": trajectory.size},
            untrained=unmoved(start, trajectory.last),
        )
