"""The DCGAN's two networks. Importing this module imports torch.

Each is a function of one flat vector of weights, which is all there is to step, average and save.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import batch_norm, conv2d, conv_transpose2d, leaky_relu, linear

from bornbench.generators.dcgan_layers import LEAK, NORM_EPSILON

LATENT = 128
PATCH_LAYER = 2
SPREAD_EPSILON = 1e-6
_COARSEST = 4

_Array = TypeVar("_Array", Tensor, np.ndarray)


class Network:
    """Strided convolutions between a coarse grid of at most 4 x 4 and fields of `shape`.

    Sides are powers of two. Over 64 cells a side, layers are added at the fine end. Under it, the
    layers at the coarse end keep their grid.
    """

    shapes: list[tuple[int, ...]]  # weights and biases in turn; kernels have their channels last

    def __init__(self, shape: Sequence[int], widths: Sequence[int]) -> None:
        self.coarse = [min(side, _COARSEST) for side in shape]
        doublings = [side.bit_length() - _COARSEST.bit_length() for side in shape]
        depth = max(len(widths), *doublings)
        # Both run from the fine end to the coarse one.
        self.widths = [1, *[widths[0]] * (depth - len(widths)), *widths]
        self.strides = [[1 + (layer < count) for count in doublings] for layer in range(depth)]
        self.kernels = [
            (coarse, down + 2, across + 2, fine)
            for (fine, coarse), (down, across) in zip(
                pairwise(self.widths), self.strides, strict=True
            )
        ]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    def parts(self, weights: Tensor) -> list[Tensor]:
        pieces = weights.split([math.prod(shape) for shape in self.shapes])
        parts = (piece.view(shape) for piece, shape in zip(pieces, self.shapes, strict=True))
        return [part.permute(0, 3, 1, 2) if part.dim() == 4 else part for part in parts]


class GeneratorNetwork(Network):
    """Its output is unbounded; `squashed` maps it to a range."""

    def __init__(self, shape: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__(shape, widths)
        features = math.prod(self.coarse) * self.widths[-1]
        self.shapes = [(features, LATENT), (features,)]
        for kernel in reversed(self.kernels):
            self.shapes += [kernel, kernel[-1:]]

    def start(self, rng: np.random.Generator) -> np.ndarray:
        """Kernels start as bilinear interpolation, which has no chequerboard to unlearn."""
        parts = [rng.normal(0, LATENT**-0.5, self.shapes[0]), np.zeros(self.shapes[1])]
        for wide, down, across, narrow in reversed(self.kernels):
            taps = [[1, 3, 3, 1] if size == 4 else [1, 2, 1] for size in (down, across)]
            gain = 2 if narrow > 1 else 0.5
            mixing = rng.normal(0, math.sqrt(gain / wide), (wide, 1, 1, narrow))
            parts += [mixing * np.outer(taps[0], taps[1])[..., None] / 16, np.zeros(narrow)]
        return np.concatenate(parts, axis=None)

    def __call__(self, weights: Tensor, latents: Tensor) -> Tensor:
        """(batch, 1, ny, nx). Normalisation always uses the statistics of this batch."""
        matrix, offsets, *rest = self.parts(weights)
        kernels, biases = rest[::2], [bias[:, None, None] for bias in rest[1::2]]
        layer = linear(latents, matrix, offsets)
        layer = layer.view(len(latents), *self.coarse, -1).permute(0, 3, 1, 2)
        for depth, stride in enumerate(reversed(self.strides)):
            layer = batch_norm(layer, None, None, training=True, eps=NORM_EPSILON)
            if depth:  # added any earlier, the previous layer's bias would be normalised away
                layer = layer + biases[depth - 1]
            layer = conv_transpose2d(leaky_relu(layer, LEAK), kernels[depth], None, stride, 1)
        return layer + biases[-1]


class DiscriminatorNetwork(Network):
    """The score adds up three verdicts: on the whole field, on its small patches wherever they
    lie, and on the spread of features across the batch, which gives a collapsed generator away."""

    def __init__(self, shape: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__(shape, widths)
        self.shapes = [each for kernel in self.kernels for each in (kernel, kernel[:1])]
        self.shapes += [(math.prod(self.coarse) * self.widths[-1], 1)]
        self.shapes += [(self.widths[PATCH_LAYER],), (self.widths[-1],)]

    def start(self, rng: np.random.Generator) -> np.ndarray:
        def drawn(shape: tuple[int, ...]) -> np.ndarray:
            if len(shape) == 1:
                return np.zeros(shape)
            variance = 2 / math.prod(shape[1:]) if len(shape) == 4 else 1 / shape[0]
            return rng.normal(0, math.sqrt(variance), shape)

        return np.concatenate([drawn(shape) for shape in self.shapes], axis=None)

    def __call__(self, parts: Sequence[Tensor], fields: Tensor) -> Tensor:
        *convolutions, whole, local, variety = parts
        layers = [fields]
        for kernel, bias, stride in zip(
            convolutions[::2], convolutions[1::2], self.strides, strict=True
        ):
            layers.append(leaky_relu(conv2d(layers[-1], kernel, bias, stride, 1), LEAK))
        features = layers[-1].permute(0, 2, 3, 1)
        variance = (features - features.mean(0)).square().mean(0)
        spread = (variance + SPREAD_EPSILON).sqrt().mean((0, 1))
        patches = layers[PATCH_LAYER].mean((2, 3))
        return features.flatten(1) @ whole[:, 0] + patches @ local + spread @ variety


def squashed(raw: _Array, low: float, high: float, sigmoid: Callable = torch.sigmoid) -> _Array:
    """A sigmoid from `low` < 0 to `high` > 0 that passes through 0 with a slope of 1."""
    slope = (high - low) / (-low * high)
    return sigmoid(raw * slope + math.log(-low / high)) * (high - low) + low
