"""The two networks of `dcgan_networks` with their gradients written out, for the CPU.

There, torch spends longer on bookkeeping and on rearranging such narrow layers than on arithmetic.
Each pass holds views of a flat vector of weights, and adds to views of its gradient.
"""

import math
from typing import NamedTuple

import numpy as np

from bornbench.generators.dcgan.networks import PATCH_LAYER, SPREAD_EPSILON, Network
from bornbench.generators.dcgan_convolutions import add_kernel_gradient, coarsened, refined
from bornbench.generators.dcgan_layers import activate, normalise, through_leak, through_norm


class GeneratorPass:
    def __init__(self, network: Network, weights: np.ndarray, gradient: np.ndarray) -> None:
        self._coarse = network.coarse
        self._parts, self._totals = _views(network, weights), _views(network, gradient)
        # Each bias is added after the next normalisation, so the first of those has none.
        self._biases = [np.zeros(network.widths[-1], weights.dtype), *self._parts[3::2]]

    def forward(self, latents: np.ndarray) -> np.ndarray:
        matrix, offsets, *rest = self._parts
        layer = np.add((matrix @ latents.T).T, offsets, order="C")
        layer = layer.reshape(len(latents), *self._coarse, -1)
        self._latents, self._tape = latents, []
        for kernel, bias in zip(rest[::2], self._biases, strict=False):
            self._tape.append((layer, normalise(layer, bias), bias))
            layer = refined(layer, kernel)
        return layer + self._biases[-1]

    def backward(self, slopes: np.ndarray) -> None:
        """From the slopes by the output of the latest `forward`."""
        self._totals[-1] += slopes.sum()
        for depth, (output, scale, bias) in reversed(list(enumerate(self._tape))):
            at = 2 + 2 * depth
            slopes = coarsened(slopes, self._parts[at], (self._totals[at], output))
            by_bias = through_norm(slopes, output, scale, bias)
            if depth:
                self._totals[at - 1] += by_bias
        self._totals[0] += _flat(slopes).T @ self._latents
        self._totals[1] += _flat(slopes).sum(0)


class Verdict(NamedTuple):
    scores: np.ndarray
    layers: list[np.ndarray]  # the fields, then each ReLU's output
    deviation: np.ndarray  # of the last layer across the batch
    standardised: np.ndarray


class DiscriminatorPass:
    def __init__(self, network: Network, weights: np.ndarray, gradient: np.ndarray) -> None:
        *convolutions, self._whole, self._local, self._variety = _views(network, weights)
        self._kernels, self._biases = convolutions[::2], convolutions[1::2]
        self._totals, self._cells = _views(network, gradient), math.prod(network.coarse)

    def forward(self, fields: np.ndarray) -> Verdict:
        layers = [fields]
        for kernel, bias in zip(self._kernels, self._biases, strict=True):
            layers.append(activate(coarsened(layers[-1], kernel), 1, bias))
        centred = layers[-1] - layers[-1].mean(0)
        deviation = np.sqrt(np.square(centred).mean(0) + SPREAD_EPSILON)
        patches = layers[PATCH_LAYER]
        scores = _flat(layers[-1]) @ self._whole[:, 0] + _flat(patches) @ self._pooling(patches)
        scores += _pooled(deviation, deviation) @ self._variety
        return Verdict(scores, layers, deviation, centred / deviation)

    def by_fields(self, verdict: Verdict, weights: np.ndarray) -> np.ndarray:
        """The slopes of weights @ scores."""
        return refined(self._by_layers(verdict, weights)[0][0], self._kernels[0])

    def backward(self, verdict: Verdict, weights: np.ndarray, more: np.ndarray | float = 0) -> None:
        """Add the gradient of weights @ scores. `more` joins the slopes by the last layer."""
        for depth, (slopes, by_bias) in enumerate(self._by_layers(verdict, weights, more)):
            add_kernel_gradient(self._totals[2 * depth], verdict.layers[depth], slopes)
            self._totals[2 * depth + 1] += by_bias
        self._add_to_heads(verdict.layers, verdict.deviation, weights)

    def penalise(self, verdict: Verdict, weights: np.ndarray) -> np.ndarray:
        """Add the gradient of sum(weights * slopes^2) / 2, for the summed scores' slopes by the
        fields. It is that of the scores' rate of change as the fields move along weights * slopes.
        Returns that rate's slopes by the last layer, which `backward` must carry on as `more`."""
        ones = np.ones_like(verdict.scores)
        by_layers = [slopes for slopes, _ in self._by_layers(verdict, ones)]
        rates = [refined(by_layers[0], self._kernels[0]) * weights]
        for depth, slopes in enumerate(by_layers):
            gradient = self._totals[2 * depth], slopes
            rates.append(coarsened(rates[-1], self._kernels[depth], gradient))
            through_leak(rates[-1], verdict.layers[depth + 1])
        widening = (verdict.standardised * rates[-1]).mean(0)
        self._add_to_heads(rates, widening, ones)
        turning = rates[-1] - rates[-1].mean(0) - verdict.standardised * widening
        return turning * (self._variety / self._cells / verdict.deviation)

    def _by_layers(
        self, verdict: Verdict, weights: np.ndarray, more: np.ndarray | float = 0
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The slopes of weights @ scores by each convolution's output, and by its bias."""
        slopes = verdict.standardised * (self._variety * (weights.mean() / self._cells)) + more
        slopes += (weights[:, None] * self._whole.T).reshape(slopes.shape)
        found = []
        for depth in range(len(self._kernels), 0, -1):
            if depth == PATCH_LAYER:
                slopes += (weights[:, None] * self._pooling(slopes)).reshape(slopes.shape)
            found.append((slopes, through_leak(slopes, verdict.layers[depth])[0]))
            if depth > 1:
                slopes = refined(slopes, self._kernels[depth - 1])
        return found[::-1]

    def _pooling(self, patches: np.ndarray) -> np.ndarray:
        """What each value of a field's patches counts towards its score."""
        cells = patches.shape[1] * patches.shape[2]
        return (self._local / cells)[None].repeat(cells, 0).ravel()

    def _add_to_heads(
        self, layers: list[np.ndarray], deviation: np.ndarray, weights: np.ndarray
    ) -> None:
        *_, whole, local, variety = self._totals
        whole[:, 0] += weights @ _flat(layers[-1])
        local += _pooled(weights @ _flat(layers[PATCH_LAYER]), local)
        variety += weights.sum() * _pooled(deviation, variety)


def _views(network: Network, vector: np.ndarray) -> list[np.ndarray]:
    pieces = np.split(vector, np.cumsum([math.prod(shape) for shape in network.shapes])[:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, network.shapes, strict=True)]


def _flat(layer: np.ndarray) -> np.ndarray:
    return layer.reshape(len(layer), -1)


def _pooled(field: np.ndarray, like: np.ndarray) -> np.ndarray:
    """The mean of each channel."""
    return field.reshape(-1, like.shape[-1]).mean(0)
