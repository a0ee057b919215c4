"""The classical baseline for fields: a convolutional GAN. torch loads when one is first used."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from bornbench.errors import InputError, require_at_least
from bornbench.generators.base import unmoved
from bornbench.generators.field_base import Anchors, TrainedFlow
from bornbench.generators.saved import read_arrays
from bornbench.metrics.field_scores import TrueFields, overall_error

MAX_BATCH_CELLS = 2**23
_JUDGED_FIELDS = 64
_MARGIN = 0.03  # of the codec's range, so that its ends are within the sigmoid's reach


class Size(NamedTuple):
    """Channels from the finest grid to the coarsest, and the default number of steps."""

    generator: tuple[int, ...]
    discriminator: tuple[int, ...]
    steps: int


SIZES = {
    "small": Size((8, 16, 32, 16), (8, 16, 32, 32), 3600),
    "medium": Size((16, 24, 48, 64), (16, 32, 64, 64), 4400),
    "large": Size((16, 32, 96, 320), (16, 32, 64, 64), 6000),
}


@dataclass(frozen=True, kw_only=True)
class DcganTraining:
    """`steps` by default follows from the size. `r1` weighs the gradient penalty. The
    discriminator's rate is `lr_ratio` times `lr`. Fields move by up to `shift` of a side."""

    steps: int | None = None
    lr: float = 2e-3
    batch: int = 8
    r1: float = 1.0
    lr_ratio: float = 1.0
    shift: float = 0.0625

    def __post_init__(self) -> None:
        if self.steps is not None:
            require_at_least(1, steps=self.steps)
        require_at_least(2, batch=self.batch)
        if not 0 <= self.r1 < math.inf:
            raise InputError(f"r1 must be at least 0 and finite, not {self.r1}.")
        for name, value in ("lr", self.lr), ("lr_ratio", self.lr_ratio):
            if not 0 < value < math.inf:
                raise InputError(f"{name} must be above 0 and finite, not {value}.")
        if not 0 <= self.shift <= 0.5:
            raise InputError(f"shift is a share of a side from 0 to 0.5, not {self.shift}.")


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedDcgan(TrainedFlow):
    """The generator alone. `levels` are the lowest, the mean and the highest value that it makes,
    and `deviation` is the unit of its output."""

    weights: np.ndarray
    widths: tuple[int, ...]
    shape: tuple[int, ...]
    levels: tuple[float, ...]
    deviation: float
    batch: int
    discriminator_params: int
    device: str = "cpu"

    follows_time: ClassVar[bool] = False
    _SAVED: ClassVar = "widths", "shape", "levels", "deviation", "batch", "discriminator_params"

    @classmethod
    def load(cls, path: str | Path, device: str = "cpu") -> TrainedDcgan:
        _require_device(device)
        saved = read_arrays(path, "weights", *cls._SAVED)
        for name in cls._SAVED:
            saved[name] = tuple(saved[name].tolist()) if saved[name].ndim else saved[name].item()
        return cls(**saved, device=device)

    @property
    def n_params(self) -> int:
        return len(self.weights) + self.discriminator_params

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        names = "weights", *self._SAVED
        return {"model.npz": {name: np.asarray(getattr(self, name)) for name in names}}

    def generate(self, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Fields are made in batches of the training size, as the normalisation saw them."""
        import torch

        from bornbench.generators.dcgan.networks import LATENT, GeneratorNetwork, squashed

        network = GeneratorNetwork(self.shape, self.widths)
        weights = torch.tensor(self.weights, device=self.device)
        span = _standardised_span(self.levels, self.deviation)
        fields = np.empty((len(times), *self.shape))
        for start in range(0, len(times), self.batch):
            latents = weights.new_tensor(rng.standard_normal((self.batch, LATENT)))
            made = squashed(network(weights, latents), *span)[: len(times) - start, 0]
            fields[start : start + self.batch] = made.cpu().numpy()
        return fields * self.deviation + self.levels[1]


@dataclass(frozen=True, kw_only=True)
class Dcgan:
    """On 64 x 64 cells the generators have about 51k, 0.2M and 1.2M parameters."""

    size: Literal["small", "medium", "large"] = "small"
    train: DcganTraining = field(default_factory=DcganTraining)
    device: Literal["cpu", "cuda"] = "cpu"

    def __post_init__(self) -> None:
        if self.size not in SIZES:
            raise InputError(f"size must be small, medium or large, not {self.size!r}.")

    def load_libraries(self) -> None:
        import_module("bornbench.generators.dcgan.fit")

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedDcgan:
        codec, size, train = anchors.codec, SIZES[self.size], self.train
        if train.batch * max(math.prod(codec.shape), 64**2) > MAX_BATCH_CELLS:
            raise InputError(
                f"A batch of {train.batch:,} fields of {codec.shape[0]} x {codec.shape[1]} is over "
                f"the DCGAN's limit of {MAX_BATCH_CELLS:,} cells, with at least 64 x 64 counted "
                "for each field. Lower train.batch, or the codec's x_bits and y_bits."
            )
        _require_device(self.device)
        from bornbench.generators.dcgan.fit import Contest, fit
        from bornbench.generators.dcgan.networks import DiscriminatorNetwork, GeneratorNetwork

        fields = codec.value(codec.level(anchors.fields))
        fields = fields[~np.isnan(fields).all(axis=(1, 2))]
        if not len(fields):
            raise InputError("The training snapshots hold no valid cell. Check the data's mask.")
        margin = _MARGIN * (codec.high - codec.low)
        levels = codec.low - margin, float(np.nanmean(fields)), codec.high + margin
        deviation = max(float(np.nanstd(fields)), codec.bin_width / 2)

        generator = GeneratorNetwork(codec.shape, size.generator)
        discriminator = DiscriminatorNetwork(codec.shape, size.discriminator)
        contest = Contest(
            generator,
            discriminator,
            (fields - levels[1]) / deviation,
            _standardised_span(levels, deviation),
            train,
            device=self.device,
            rng=rng,
        )
        start = TrainedDcgan(
            weights=contest.average.cpu().numpy().copy(),
            widths=size.generator,
            shape=codec.shape,
            levels=levels,
            deviation=deviation,
            batch=train.batch,
            discriminator_params=discriminator.size,
            device=self.device,
            metrics={"generator_params": generator.size},
        )
        truth = TrueFields(fields[np.arange(_JUDGED_FIELDS) * len(fields) // _JUDGED_FIELDS])

        def anchor_error(weights: np.ndarray) -> float:
            same_latents = np.random.default_rng(0)
            made = replace(start, weights=weights).generate(np.zeros(_JUDGED_FIELDS), same_latents)
            return overall_error(truth.distances(truth.measure(truth.aligned(made, codec.low)[0])))

        curves = fit(contest, train.steps or size.steps, train.lr, anchor_error)
        weights = contest.average.cpu().numpy()
        untrained = unmoved(start.weights, weights)
        return replace(start, weights=weights, curves=curves, untrained=untrained)


def _standardised_span(levels: tuple[float, ...], deviation: float) -> tuple[float, float]:
    low, mean, high = levels
    return (low - mean) / deviation, (high - mean) / deviation


def _require_device(device: str) -> None:
    from bornbench.iqp.devices import TorchDevice

    TorchDevice(device)  # refuses a GPU that is not there
