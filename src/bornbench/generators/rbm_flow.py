"""The RBM as a model of fields, by latent adaptation. torch loads when one is first used."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from bornbench.errors import require_at_least
from bornbench.generators.base import unmoved
from bornbench.generators.field_base import Anchors
from bornbench.generators.latent import Adaptation, LatentFlow

if TYPE_CHECKING:
    from bornbench.generators.rbm.family import RbmFamily

HIDDEN = 630
STEPS = 30_000
LR = 0.05


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedRbmFlow(LatentFlow):
    hidden: int

    size_field: ClassVar = "hidden"
    made_by: ClassVar = "model=rbm on fields"

    def family(self) -> RbmFamily:
        from bornbench.generators.rbm.family import RbmFamily

        return RbmFamily(self.codec, self.hidden, self.device)

    def family_size(self) -> int:
        return (self.codec.n + 1) * (self.hidden + 1) - 1


@dataclass(frozen=True, kw_only=True)
class RbmFlow(Adaptation):
    """The `model.flow` keys. `start_scale` is the deviation of the top bits' first weights."""

    latent_lr: float = 0.05
    start_scale: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(0, start_scale=self.start_scale)

    def fit(
        self,
        anchors: Anchors,
        rng: np.random.Generator,
        *,
        hidden: int,
        steps: int,
        lr: float,
        batch: int,
        device: str,
    ) -> TrainedRbmFlow:
        from bornbench.generators.rbm.family import RbmFamily

        family = RbmFamily(anchors.codec, hidden, device, batch, rng)
        start = family.start(self.start_scale)
        trajectory, curves = self.adapt(family, start, anchors, rng, steps=steps, lr=lr)
        return TrainedRbmFlow(
            trajectory=trajectory,
            codec=anchors.codec,
            shots=self.shots,
            decoder=self.decoder,
            hidden=hidden,
            device=device,
            curves=curves,
            metrics={"n_params_per_time": trajectory.size},
            untrained=unmoved(start, trajectory.last),
        )
