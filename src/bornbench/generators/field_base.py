"""What a model of a field series provides: `fit_fields` gives a `TrainedFlow`, which generates."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

if TYPE_CHECKING:
    from bornbench.backends import CircuitUse
    from bornbench.fields.codec import Codec


@dataclass(frozen=True, eq=False)
class Anchors:
    """The training snapshots: all that a model ever sees of the flow.

    Args:
        times: Rising frame numbers, counted from 0.
        fields: (len(times), ny, nx), in the data's units and on the codec's grid, with NaN where
            masked. They are not quantised.
        codec: Maps points of a field to bitstrings.
    """

    times: np.ndarray
    fields: np.ndarray
    codec: Codec


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedFlow(ABC):
    """A fitted model of a field series.

    Args:
        curves: Training curves, by name.
        metrics: Figures to log beside the scores.
        notes: Sentences for the run's reader.
        untrained: True if it kept the parameters that it started from.
    """

    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()
    untrained: bool = False

    # False if `generate` only counts its times. Such a model gets no correlation.
    follows_time: ClassVar[bool] = True

    @property
    @abstractmethod
    def n_params(self) -> int:
        """How many numbers were fitted, those of every anchor included."""

    @abstractmethod
    def generate(self, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Fields in the data's units, (len(times), ny, nx).

        Times may be fractional or outside the anchors. Masked cells may hold anything. Any other
        cell left NaN is scored as a miss.
        """

    def latents(self, times: np.ndarray) -> np.ndarray | None:
        """What changes with time, (len(times), latent size), to be plotted."""
        return None

    def circuit_uses(self, times: np.ndarray) -> Sequence[CircuitUse]:
        """The circuits that a device would run for the fields at these times."""
        return ()

    def artifacts(self) -> Mapping[str, str | Mapping[str, np.ndarray]]:
        """Text or named arrays by file name, such as `model.npz`."""
        return {}


class FieldModel(Protocol):
    """A `model` part for `experiment=turbulence`. It need not inherit from this.

    It may also have `load_libraries()`, to import what it needs before the clock starts, and
    `check_for_fields()`, to refuse settings before any job runs.
    """

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedFlow: ...
