"""The RBM as a model of fields, by latent adaptation. torch loads when one is first used.

A snapshot is so sharp that, at rates high enough to fit it, persistent chains stop mixing. So a
step draws a batch of cells and sums over all their levels, which gives the exact likelihood of a
point given that it lies in the batch.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from bornbench.errors import require_at_least
from bornbench.generators.base import unmoved
from bornbench.generators.field_base import Anchors
from bornbench.generators.latent import Adaptation, LatentFlow
from bornbench.optimizers import require_settings

if TYPE_CHECKING:
    from bornbench.generators.rbm.family import RbmFamily


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedRbmFlow(LatentFlow):
    """What `RbmFlow` fits. See `LatentFlow`.

    Attributes:
        hidden: Hidden units.
    """

    hidden: int

    size_field: ClassVar = "hidden"
    made_by: ClassVar = "model=rbm on fields"

    def family(self) -> RbmFamily:
        from bornbench.generators.rbm.family import RbmFamily

        return RbmFamily(self.codec, self.hidden, self.device)

    def family_size(self) -> int:
        return (self.codec.n + 1) * (self.hidden + 1) - 1


@dataclass(frozen=True, kw_only=True)
class RbmFlowKeys(Adaptation):
    """The `model.flow` keys. `start_scale` is the deviation of the top bits' first weights."""

    latent_lr: float = 0.05
    start_scale: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(0, start_scale=self.start_scale)


@dataclass(frozen=True, kw_only=True)
class RbmFlowTraining:
    """The `train` keys of `RbmFlow`.

    Args:
        steps: Of Adam, for the core.
        lr: Their first learning rate.
        batch: Grid cells in a step.
    """

    steps: int = 30_000
    lr: float = 0.05
    batch: int = 64

    def __post_init__(self) -> None:
        require_settings("adam", self.steps, self.lr)
        require_at_least(2, batch=self.batch)


@dataclass(frozen=True, kw_only=True)
class RbmFlow(RbmFlowKeys):
    """A restricted Boltzmann machine of a field series. It also takes the keys of `Adaptation`.

    Args:
        hidden: Hidden units.
        start_scale: The standard deviation of the top bits' first weights.
        train: The `train` keys.
        device: `cpu` or `cuda`.
    """

    hidden: int = 630
    train: RbmFlowTraining = field(default_factory=RbmFlowTraining)
    device: Literal["cpu", "cuda"] = "cpu"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, hidden=self.hidden)

    def load_libraries(self) -> None:
        """Import now what `fit_fields` would, so that it stays out of the timings."""
        import_module("bornbench.generators.rbm.family")

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedRbmFlow:
        """Fit the core to the first anchor, and the latent to each later one."""
        from bornbench.generators.rbm.family import RbmFamily
        from bornbench.generators.rbm.machine import require_size

        train = self.train
        require_size(anchors.codec.n, self.hidden, train.batch)
        family = RbmFamily(anchors.codec, self.hidden, self.device, train.batch, rng)
        start = family.start(self.start_scale)
        trajectory, curves = self.adapt(family, start, anchors, rng, steps=train.steps, lr=train.lr)
        return TrainedRbmFlow(
            trajectory=trajectory,
            codec=anchors.codec,
            shots=self.shots,
            decoder=self.decoder,
            hidden=self.hidden,
            device=self.device,
            curves=curves,
            metrics={"n_params_per_time": trajectory.size},
            untrained=unmoved(start, trajectory.last),
        )
