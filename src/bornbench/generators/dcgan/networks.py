"""The DCGAN's two networks. Importing this module imports torch."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from bornbench.errors import InputError

LATENT = 128
_LEAK = 0.2
_PATCH_LAYER = 2
_COARSEST = 4


def generator_network(
    shape: Sequence[int], widths: Sequence[int], rng: np.random.Generator
) -> nn.Sequential:
    """A linear layer to a coarse grid, then transposed convolutions with batch normalisation.

    Kernels start as bilinear interpolation, which has no chequerboard to unlearn.
    """
    coarse, layers = _plan(shape, widths)
    project = nn.Linear(LATENT, math.prod(coarse) * widths[-1])
    _fill(project.weight, rng.normal(0, LATENT**-0.5, project.weight.shape))
    nn.init.zeros_(project.bias)
    network = nn.Sequential(project, _ToGrid(coarse), _normalisation(widths[-1]))
    for narrow, wide, kernel, stride in reversed(layers):
        convolution = nn.ConvTranspose2d(wide, narrow, kernel, stride, 1, bias=False)
        down, across = ([1, 3, 3, 1] if size == 4 else [1, 2, 1] for size in kernel)
        gain = 2 if narrow > 1 else 0.5
        mixing = rng.normal(0, math.sqrt(gain / wide), (wide, 1, 1, narrow))
        _fill(convolution.weight, mixing * np.outer(down, across)[..., None] / 16)
        network.extend([nn.LeakyReLU(_LEAK, inplace=True), convolution])
        network.extend([_normalisation(narrow), _Bias(narrow)])
    del network[-2]  # the output is not normalised
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class DiscriminatorNetwork(nn.Module):
    """Strided convolutions. The score adds up three terms: for the whole field, for its small
    patches wherever they lie, and for the spread of features across the batch, which gives a
    collapsed generator away."""

    def __init__(self, shape: Sequence[int], widths: Sequence[int], rng: np.random.Generator):
        super().__init__()
        coarse, layers = _plan(shape, widths)
        self.layers = nn.ModuleList()
        for narrow, wide, kernel, stride in layers:
            convolution = nn.Conv2d(narrow, wide, kernel, stride, 1)
            deviation = math.sqrt(2 / (narrow * math.prod(kernel)))
            _fill(convolution.weight, rng.normal(0, deviation, convolution.weight.numel()))
            _fill(convolution.bias, np.zeros(wide))
            self.layers.append(nn.Sequential(convolution, nn.LeakyReLU(_LEAK, inplace=True)))
        sizes = math.prod(coarse) * widths[-1], layers[_PATCH_LAYER - 1][1], widths[-1]
        self.whole, self.patches, self.spread = (nn.Linear(size, 1, bias=False) for size in sizes)
        _fill(self.whole.weight, rng.normal(0, math.sqrt(1 / sizes[0]), sizes[0]))
        nn.init.zeros_(self.patches.weight)
        nn.init.zeros_(self.spread.weight)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, fields: Tensor) -> Tensor:
        outputs = [fields]
        for layer in self.layers:
            outputs.append(layer(outputs[-1]))
        features = outputs[-1].permute(0, 2, 3, 1)
        variance = (features - features.mean(0)).square().mean(0)
        return (
            self.whole(features.flatten(1))
            + self.patches(outputs[_PATCH_LAYER].mean((2, 3)))
            + self.spread((variance + 1e-6).sqrt().mean((0, 1)))
        )


class _ToGrid(nn.Module):
    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, features: Tensor) -> Tensor:
        return features.view(len(features), *self.shape, -1).permute(0, 3, 1, 2)


class _Bias(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, layer: Tensor) -> Tensor:
        return layer + self.bias[:, None, None]


def _normalisation(channels: int) -> nn.Module:
    return nn.BatchNorm2d(channels, affine=False, track_running_stats=False)


def _plan(shape: Sequence[int], widths: Sequence[int]) -> tuple[list[int], list[tuple]]:
    """The coarse grid, of at most 4 x 4, and from the fine end each layer's two widths, kernel and
    stride. Sides are powers of two. Over 64 cells a side, layers are added at the fine end. Under
    it, the layers at the coarse end keep their grid."""
    doublings = [side.bit_length() - _COARSEST.bit_length() for side in shape]
    channels = [1, *[widths[0]] * (max(doublings) - len(widths)), *widths]
    layers = []
    for depth, pair in enumerate(pairwise(channels)):
        stride = tuple(2 if depth < count else 1 for count in doublings)
        layers.append((*pair, tuple(each + 2 for each in stride), stride))
    return [min(side, _COARSEST) for side in shape], layers


def squashed(raw: Tensor, low: float, high: float) -> Tensor:
    """A sigmoid from `low` < 0 to `high` > 0 that passes through 0 with a slope of 1."""
    slope = (high - low) / (-low * high)
    return torch.sigmoid(raw * slope + math.log(-low / high)) * (high - low) + low


def require_shapes(
    generator: nn.Module, discriminator: nn.Module, batch: int, shape: Sequence[int]
) -> None:
    """Refuse outputs of another shape, which torch would broadcast into a wrong loss."""
    with torch.no_grad():
        fields = generator(torch.randn(batch, LATENT))
        if fields.shape != (wanted := (batch, 1, *shape)):
            raise InputError(f"The generator must give shape {wanted}, not {tuple(fields.shape)}.")
        if (found := tuple(discriminator(fields).shape)) not in ((batch,), (batch, 1)):
            raise InputError(f"The discriminator must give one logit a field, not shape {found}.")


def size_of(network: nn.Module) -> int:
    """The number of its parameters."""
    return sum(each.numel() for each in network.parameters())


def flatten(tensors: Iterable[Tensor]) -> np.ndarray:
    """As one vector, which is how models and checkpoints store them. Channels come last."""
    return torch.cat([_stored(each).flatten() for each in tensors]).cpu().numpy()


def unflatten(vector: np.ndarray, tensors: Iterable[Tensor]) -> None:
    """The reverse of `flatten`, in place."""
    tensors = list(tensors)
    ends = np.cumsum([each.numel() for each in tensors])
    for tensor, values in zip(tensors, np.split(vector, ends[:-1]), strict=True):
        _fill(tensor, values)


@contextmanager
def torch_seeded(rng: np.random.Generator, device: str) -> Iterator[None]:
    """Seed torch's own generators, which modules draw from, and then put them back."""
    with torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []):
        seed = int(rng.integers(2**63))
        torch.default_generator.manual_seed(seed)
        if device == "cuda":
            torch.cuda.manual_seed(seed)
        yield


def _stored(tensor: Tensor) -> Tensor:
    return tensor.detach().permute(0, 2, 3, 1) if tensor.dim() == 4 else tensor.detach()


def _fill(tensor: Tensor | None, values: np.ndarray) -> None:
    assert tensor is not None
    _stored(tensor).copy_(torch.tensor(values).reshape(_stored(tensor).shape))
