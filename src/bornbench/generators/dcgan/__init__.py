"""The classical baseline for fields: a convolutional GAN. torch loads when one is first used."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

import numpy as np

from bornbench.errors import InputError, require_at_least, require_positive
from bornbench.generators.base import unmoved
from bornbench.generators.field_base import Anchors, TrainedFlow
from bornbench.generators.saved import read_arrays
from bornbench.metrics.field_scores import TrueFields, overall_error

if TYPE_CHECKING:
    from torch import nn

MAX_BATCH_CELLS = 2**23
_SCORED_FIELDS = 64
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
    """The `train` keys of `Dcgan`.

    Args:
        steps: By default they follow from the size.
        lr: The generator's learning rate. It falls to 0 over the second half of the steps.
        batch: Real fields in a step, and as many generated ones.
        r1: The weight of the penalty on the discriminator's gradient at real fields.
        lr_ratio: The discriminator's rate over the generator's.
        shift: The largest shift of a field, as a share of its side.
    """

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
        require_positive(lr=self.lr, lr_ratio=self.lr_ratio)
        if not 0 <= self.shift <= 0.5:
            raise InputError(f"shift is a share of a side from 0 to 0.5, not {self.shift}.")


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedDcgan(TrainedFlow):
    """The generator that `Dcgan.fit_fields` trained.

    Attributes:
        network: The torch module.
        made_by: The method that built it, such as `Dcgan.generator`.
        widths: Its channels, if it is one of ours.
        shape: Of a field.
        levels: The lowest, the mean and the highest value that it makes.
        deviation: The unit of its output.
        batch: The size of its batches in training.
        discriminator_params: The size of the discriminator, which is not kept.
        device: Where `network` is.
    """

    network: nn.Module
    made_by: str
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
    def load(
        cls, path: str | Path, device: str = "cpu", model: Dcgan | None = None
    ) -> TrainedDcgan:
        """Read a `model.npz`, which holds weights and no code.

        Args:
            path: The file.
            device: `cpu` or `cuda`.
            model: The model that was trained, if its `generator` is your own.

        Returns:
            The trained generator.
        """
        from bornbench.generators.dcgan import networks

        _require_device(device)
        ours = Dcgan.generator.__qualname__
        saved = read_arrays(path, "weights", *cls._SAVED, made_by=np.array(ours))
        weights = saved.pop("weights")
        saved = {name: tuple(a.tolist()) if a.ndim else a.item() for name, a in saved.items()}
        if saved["made_by"] != (model or Dcgan()).generator.__qualname__:
            raise InputError(
                f"The network in {path} was made by {saved['made_by']}. Give load that model, as "
                "model=..."
            )
        with networks.torch_seeded(rng := np.random.default_rng(0), device):
            if model and saved["made_by"] != ours:
                network = model.generator(saved["shape"], rng)
            else:
                network = networks.generator_network(saved["shape"], saved["widths"], rng)
        if weights.shape != networks.flatten(tensors := network.state_dict().values()).shape:
            raise InputError(
                f"The weights in {path} do not fit {saved['made_by']}. Give load the model with "
                "the settings that it was trained with."
            )
        networks.unflatten(weights, tensors)
        return cls(network=network.to(device), **saved, device=device)

    @property
    def weights(self) -> np.ndarray:
        """The network's parameters and buffers, as one vector."""
        from bornbench.generators.dcgan.networks import flatten

        return flatten(self.network.state_dict().values())

    @property
    def n_params(self) -> int:
        return sum(each.numel() for each in self.network.parameters()) + self.discriminator_params

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        names = "weights", "made_by", *self._SAVED
        return {"model.npz": {name: np.asarray(getattr(self, name)) for name in names}}

    def generate(self, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Fields are made as in training: in batches of that size, and in training mode."""
        import torch

        from bornbench.generators.dcgan.networks import LATENT, squashed, torch_seeded

        network = copy.deepcopy(self.network)  # running it may change its buffers
        span = _standardised_span(self.levels, self.deviation)
        fields = np.empty((len(times), *self.shape))
        with torch.no_grad(), torch_seeded(rng.spawn(1)[0], self.device):
            for start in range(0, len(times), self.batch):
                drawn = rng.standard_normal((self.batch, LATENT))
                raw = network(torch.tensor(drawn, dtype=torch.float32, device=self.device))
                made = squashed(raw, *span)[: len(times) - start, 0]
                fields[start : start + self.batch] = made.cpu().numpy()
        return fields * self.deviation + self.levels[1]


@dataclass(frozen=True, kw_only=True)
class Dcgan:
    """A convolutional GAN (Radford, Metz and Chintala, arXiv:1511.06434), trained for small data.

    To change a network, subclass this and override `generator` or `discriminator`.

    Args:
        size: On 64 x 64 cells the generators have about 51k, 0.2M and 1.2M parameters.
        train: The `train` keys.
        device: `cpu` or `cuda`.
    """

    size: Literal["small", "medium", "large"] = "small"
    train: DcganTraining = field(default_factory=DcganTraining)
    device: Literal["cpu", "cuda"] = "cpu"

    def __post_init__(self) -> None:
        if self.size not in SIZES:
            raise InputError(f"size must be small, medium or large, not {self.size!r}.")

    def generator(self, shape: tuple[int, ...], rng: np.random.Generator) -> nn.Module:
        """A new generator. torch's own random numbers are seeded too.

        Args:
            shape: (ny, nx) of a field.
            rng: For its first weights.

        Returns:
            A module from latents (batch, 128) to fields (batch, 1, ny, nx). Its output is
            unbounded, and in standard deviations of the data from their mean.
        """
        from bornbench.generators.dcgan.networks import generator_network

        return generator_network(shape, SIZES[self.size].generator, rng)

    def discriminator(self, shape: tuple[int, ...], rng: np.random.Generator) -> nn.Module:
        """A new discriminator, from the same arguments as `generator`.

        Returns:
            A module from fields (batch, 1, ny, nx) to logits, (batch,) or (batch, 1).
        """
        from bornbench.generators.dcgan.networks import DiscriminatorNetwork

        return DiscriminatorNetwork(shape, SIZES[self.size].discriminator, rng)

    def load_libraries(self) -> None:
        """Import now what `fit_fields` would, so that it stays out of the timings."""
        import_module("bornbench.generators.dcgan.fit")

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedDcgan:
        """Train on the quantised anchors, whose times are not used."""
        codec, size, train = anchors.codec, SIZES[self.size], self.train
        if train.batch * max(math.prod(codec.shape), 64**2) > MAX_BATCH_CELLS:
            raise InputError(
                f"A batch of {train.batch:,} fields of {codec.shape[0]} x {codec.shape[1]} is over "
                f"the DCGAN's limit of {MAX_BATCH_CELLS:,} cells, with at least 64 x 64 counted "
                "for each field. Lower train.batch, or the codec's x_bits and y_bits."
            )
        _require_device(self.device)
        from bornbench.generators.dcgan.fit import GanLearner, fit
        from bornbench.generators.dcgan.networks import require_shapes, size_of, torch_seeded

        fields = codec.value(codec.level(anchors.fields))
        fields = fields[~np.isnan(fields).all(axis=(1, 2))]
        if not len(fields):
            raise InputError("The training snapshots hold no valid cell. Check the data's mask.")
        margin = _MARGIN * (codec.high - codec.low)
        levels = codec.low - margin, float(np.nanmean(fields)), codec.high + margin
        deviation = max(float(np.nanstd(fields)), codec.bin_width / 2)

        with torch_seeded(rng.spawn(1)[0], self.device):
            generator = self.generator(codec.shape, rng)
            discriminator = self.discriminator(codec.shape, rng)
            require_shapes(generator, discriminator, train.batch, codec.shape)
        learner = GanLearner(
            generator,
            discriminator,
            (fields - levels[1]) / deviation,
            _standardised_span(levels, deviation),
            train,
            device=self.device,
            rng=rng,
        )
        trained = TrainedDcgan(
            network=learner.average,
            made_by=self.generator.__qualname__,
            widths=size.generator,
            shape=codec.shape,
            levels=levels,
            deviation=deviation,
            batch=train.batch,
            discriminator_params=size_of(discriminator),
            device=self.device,
            metrics={"generator_params": size_of(generator)},
        )
        start = trained.weights
        truth = TrueFields(fields[np.arange(_SCORED_FIELDS) * len(fields) // _SCORED_FIELDS])

        def anchor_error() -> float:
            same_latents = np.random.default_rng(0)
            made = trained.generate(np.zeros(_SCORED_FIELDS), same_latents)
            return overall_error(truth.distances(truth.measure(truth.aligned(made, codec.low)[0])))

        curves = fit(learner, train.steps or size.steps, train.lr, anchor_error)
        return replace(trained, curves=curves, untrained=unmoved(start, trained.weights))


def _standardised_span(levels: tuple[float, ...], deviation: float) -> tuple[float, float]:
    low, mean, high = levels
    return (low - mean) / deviation, (high - mean) / deviation


def _require_device(device: str) -> None:
    from bornbench.iqp.devices import TorchDevice

    TorchDevice(device)  # refuses a GPU that is not there
