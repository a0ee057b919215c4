"""What a model of bitstrings provides: `fit` gives a `Trained`, which answers what it can."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

import numpy as np

from bornbench.errors import InputError

if TYPE_CHECKING:
    from bornbench.backends import CircuitUse
    from bornbench.data.bits import Bits

UNTRAINED_NOTE = (
    "The model kept its untrained start, so these scores are the start's: training took no step, "
    "or none that helped on validation data. Check train.steps and train.lr."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Trained(ABC):
    """A fitted model of bitstrings.

    It must override at least one of `distribution`, `parities` and `draw`, each of which gives None
    where the model cannot do it. Scoring takes the first that answers.

    Args:
        curves: Training curves, by name.
        metrics: Figures to log beside the scores.
        notes: Sentences for the run's reader.
        converged: False if its own sampler did not mix.
        untrained: True if it kept the parameters that it started from.
    """

    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()
    converged: bool = True
    untrained: bool = False

    @property
    @abstractmethod
    def n_params(self) -> int:
        """How many numbers were fitted."""

    @abstractmethod
    def artifacts(self) -> Mapping[str, str | Mapping[str, np.ndarray]]:
        """Text or named arrays by file name. `model.npz` holds enough to load the model again."""

    def distribution(self) -> np.ndarray | None:
        """The exact probabilities of all 2^n states. Bit i of an index is column i."""
        return None

    def parities(
        self, masks: np.ndarray, repeats: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        """Estimates of <Z_a>, the mean of (-1)^(a.x), for each 0/1 row a of `masks` (uint8).

        The shape is (repeats, len(masks)). Each row is unbiased and independent of the other rows,
        so the product of two is unbiased for the square. Within a row, samples may be shared.
        """
        return None

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray | None:
        """`count` rows of 0/1, as uint8. They are scored as independent draws, in any order, so
        take one from each Markov chain, or thin it until they are."""
        return None

    def log_probability(self, rows: np.ndarray) -> np.ndarray | None:
        """In nats. Override it only if that can be had without `distribution`."""
        return None

    def likelihood_margin(self) -> float:
        """0 if `log_probability` is exact. If it rests on the middle of a bracket on ln Z, half
        that bracket's width: an error that all rows share, which more of them do not lessen."""
        return 0.0

    def circuit_uses(self, count: int) -> Sequence[CircuitUse]:
        """The circuits that a device would run for `count` draws."""
        return ()


class Generator(ABC):
    """A `model` part: a frozen dataclass whose fields are its config keys."""

    @abstractmethod
    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> Trained:
        """Learn from shots.

        Args:
            train: The shots to learn.
            validation: Only for choices such as when to stop.
            rng: The source of all its randomness.

        Returns:
            The fitted model.
        """

    def load_libraries(self) -> None:  # noqa: B027
        """Import now what `fit` would, so that it stays out of the timings."""

    def check_for_bits(self) -> None:  # noqa: B027
        """Refuse, before any job runs, settings that do not apply to bitstrings."""


@dataclass(frozen=True, kw_only=True)
class Reusable(Generator):
    """A model that an experiment can read back in place of training it.

    The class that `fit` is annotated to return has a classmethod `load(path)`. Its further
    parameters, such as `backend`, are given the model's keys of those names.

    Args:
        path: The `model.npz` of an earlier run.
    """

    path: Path | None = None

    @property
    def trained_class(self) -> Any:
        return get_type_hints(self.fit, localns={"Bits": object})["return"]

    def load(self, path: Path) -> Trained:
        """Read a `model.npz`, to be run as this model's keys say."""
        load = self.trained_class.load
        names = [name for name in list(signature(load).parameters)[1:] if hasattr(self, name)]
        return load(path, **{name: getattr(self, name) for name in names})


def unmoved(start: np.ndarray, end: np.ndarray) -> bool:
    """Whether training left the parameters as they were, to within single precision."""
    return bool(np.linalg.norm(end - start) <= 1e-6 * np.linalg.norm(start))


def refuse_flow_keys(flow: object) -> None:
    """Refuse `model.flow` keys that differ from their defaults."""
    if flow != type(flow)():
        raise InputError("The model.flow keys are for experiment=turbulence. Leave them out.")
