"""Latent adaptation: one core for the whole series, and a few parameters that move in time."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from bornbench.categorical import Categorical
from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_at_least, require_positive
from bornbench.fields.codec import Codec
from bornbench.fields.decoding import Rule, decode, require_rule
from bornbench.generators.field_base import Anchors, TrainedFlow
from bornbench.generators.saved import read_arrays, write_arrays
from bornbench.generators.stages import adam_stage, flow_trainer
from bornbench.optimizers import Objective, require_settings

MAX_SHOTS = 10**8
_CORE_STEPS_PER_LATENT_STEP = 10


class Family(Protocol):
    """Distributions over 2^n states. A vector of parameters is the latent and then the core."""

    def core_objective(self, points: Bits, latent: np.ndarray) -> Objective: ...

    def latent_objective(self, points: Bits, core: np.ndarray) -> Objective: ...

    def distributions(self, core: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The probabilities as a function of the latent."""


@dataclass(frozen=True, kw_only=True)
class Adaptation:
    """Latent adaptation, the IQP paper's Algorithm 1, and the keys that its models share.

    Args:
        latent_size: Parameters that move in time.
        latent_steps: For each anchor after the first: by default a tenth of the core's.
        latent_lr: Their learning rate.
        points: Draws from each anchor.
        shots: Draws for each generated field.
        decoder: A cell's value: the `peak` of its shots, or their `mean` or `mode`.
    """

    latent_size: int = 50
    latent_steps: int | None = None
    latent_lr: float = 1e-3
    points: int = 50_000
    shots: int = 100_000
    decoder: Rule = "peak"

    def __post_init__(self) -> None:
        require_at_least(0, latent_steps=self.latent_steps or 0)
        require_at_least(1, latent_size=self.latent_size, shots=self.shots)
        require_at_least(2, points=self.points)
        require_rule(self.decoder)
        require_positive(latent_lr=self.latent_lr)
        if max(self.points, self.shots) > MAX_SHOTS:
            raise InputError(f"points and shots can each be at most {MAX_SHOTS:,}.")

    def adapt(
        self,
        family: Family,
        start: np.ndarray,
        anchors: Anchors,
        rng: np.random.Generator,
        *,
        steps: int,
        lr: float,
    ) -> tuple[Trajectory, dict[str, list[float]]]:
        """Fit the core to the first anchor, then the latent to each later one. Gives curves too."""
        require_settings("adam", steps, lr)
        require_rule(self.decoder, anchors.codec)
        if self.latent_size >= len(start):
            raise InputError(
                f"A latent of {self.latent_size:,} leaves no core among {len(start):,} parameters. "
                "Lower latent_size, or choose a larger model."
            )
        later_steps = self.latent_steps
        if later_steps is None:
            later_steps = -(-steps // _CORE_STEPS_PER_LATENT_STEP)
        first, *later = (anchors.codec.points(field, self.points, rng) for field in anchors.fields)
        latent, core = np.split(start, [self.latent_size])
        with flow_trainer(steps + len(later) * later_steps, rng) as trainer:
            core = adam_stage(trainer, family.core_objective(first, latent), core, steps, lr)
            latents = [latent]
            for points in later:
                objective = family.latent_objective(points, core)
                latent = adam_stage(trainer, objective, latent, later_steps, self.latent_lr)
                latents.append(latent)
        return Trajectory(core, np.asarray(anchors.times), np.array(latents)), trainer.curves


@dataclass(frozen=True, eq=False)
class Trajectory:
    """`latents[k]` belongs to `times[k]`."""

    core: np.ndarray
    times: np.ndarray
    latents: np.ndarray

    def __post_init__(self) -> None:
        arrays = self.core, self.times, self.latents
        sound = [array.ndim for array in arrays] == [1, 1, 2] and all(
            array.dtype.kind in "iuf" and array.size and np.isfinite(array).all()
            for array in arrays
        )
        if not (sound and len(self.times) == len(self.latents) and all(np.diff(self.times) > 0)):
            raise InputError("A trajectory needs a core, rising times, and a latent for each time.")

    @property
    def size(self) -> int:
        """The parameters of the model at any one time."""
        return len(self.core) + self.latents.shape[1]

    @property
    def last(self) -> np.ndarray:
        """All parameters at the last anchor, where training ends: the latent, then the core."""
        return np.concatenate([self.latents[-1], self.core])

    def at(self, times: np.ndarray) -> np.ndarray:
        """Linear between anchors. Outside them, the nearest segment goes straight on."""
        if len(self.times) == 1:
            return np.repeat(self.latents, len(times), axis=0)
        right = np.clip(np.searchsorted(self.times, times), 1, len(self.times) - 1)
        before, after = self.times[right - 1], self.times[right]
        share = ((np.asarray(times, np.float64) - before) / (after - before))[:, None]
        return (1 - share) * self.latents[right - 1] + share * self.latents[right]


@dataclass(frozen=True, kw_only=True, eq=False)
class LatentFlow(TrainedFlow):
    """A fitted model whose field at a time is decoded from exact draws.

    Attributes:
        trajectory: The core, and the latent at each anchor.
        codec: Maps bitstrings to points of a field.
        shots: Draws for each field.
        decoder: Turns them into a field.
        device: `cpu` or `cuda`.
    """

    trajectory: Trajectory
    codec: Codec
    shots: int
    decoder: Rule
    device: str = "cpu"

    size_field: ClassVar[str]  # the whole number that, with the codec, fixes the family
    made_by: ClassVar[str]

    @classmethod
    def load(cls, path: str | Path, device: str = "cpu") -> Self:
        """Read a `model.npz` onto `device`."""
        (size,) = read_arrays(path, cls.size_field).values()
        if size.shape == () and size.dtype.kind == "i":
            settings: dict[str, Any] = {cls.size_field: int(size), "device": device}
            model = cls(**_read_flow(path), **settings)
            if model.trajectory.size == model.family_size():
                return model
        raise InputError(f"{path} is damaged. Give the model.npz of {cls.made_by}.")

    @abstractmethod
    def family(self) -> Family: ...

    @abstractmethod
    def family_size(self) -> int:
        """The family's parameters, counted without making it."""

    @property
    def n_params(self) -> int:
        return self.trajectory.core.size + self.trajectory.latents.size

    def latents(self, times: np.ndarray) -> np.ndarray:
        return self.trajectory.at(times)

    def generate(self, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        distribution = self.family().distributions(self.trajectory.core)
        fields = np.empty((len(times), *self.codec.shape))
        for field, latent in zip(fields, self.latents(times), strict=True):
            states = Categorical(distribution(latent)).draw(self.shots, rng)
            counts = np.bincount(states, minlength=2**self.codec.n)
            field[:] = decode(counts, self.codec, self.decoder)
        return fields

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        arrays = vars(self.trajectory) | {
            "codec": np.array(astuple(self.codec), np.float64),
            "shots": np.array(self.shots),
            "decoder": np.array(self.decoder),
            self.size_field: np.array(getattr(self, self.size_field)),
        }
        return {"model.npz": arrays}

    def save(self, path: str | Path) -> None:
        write_arrays(path, self.artifacts()["model.npz"])


def _read_flow(path: str | Path) -> dict[str, Any]:
    """The keywords of `LatentFlow` from a saved model."""
    saved = read_arrays(path, "core", "times", "latents", "codec", "shots", "decoder")
    try:
        low, high, x_bits, y_bits, value_bits, gray = saved["codec"].tolist()
        checked = Adaptation(shots=int(saved["shots"]), decoder=saved["decoder"].item())
        return {
            "trajectory": Trajectory(saved["core"], saved["times"], saved["latents"]),
            "codec": Codec(low, high, int(x_bits), int(y_bits), int(value_bits), bool(gray)),
            "shots": checked.shots,
            "decoder": checked.decoder,
        }
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged. Give the model.npz that a run saved.") from error
