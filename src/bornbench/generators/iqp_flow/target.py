"""What an IQP flow is trained towards: a level for each cell at any time, and a loss for it."""

from dataclasses import replace

import numpy as np

from bornbench.fields.codec import Codec
from bornbench.fields.cosines import resized
from bornbench.generators.controls import AnchorSpline, whole_fields
from bornbench.generators.field_base import Anchors
from bornbench.iqp.devices import Array, Device
from bornbench.iqp.losses import Loss

_BLUR = 0.7  # of the start, in levels
_BIAS_COST, _SPREAD_COST = 2.0, 0.15  # in nats for each squared 64th of the range


def coarsened(anchors: Anchors, grid: tuple[int, int]) -> Anchors:
    """On a coarser grid, in the corner of the smallest codec that holds it."""
    codec = codec_for(anchors.codec, grid)
    fields = np.full((len(anchors.times), *codec.shape), np.nan)
    fields[:, : grid[0], : grid[1]] = resized(whole_fields(anchors), grid)
    return Anchors(anchors.times, fields, codec)


def codec_for(codec: Codec, grid: tuple[int, int]) -> Codec:
    """The smallest that holds the grid, with the same levels."""
    return replace(codec, y_bits=(grid[0] - 1).bit_length(), x_bits=(grid[1] - 1).bit_length())


class Target:
    """`AnchorSpline` in the codec's levels, in each cell that any anchor shows."""

    def __init__(self, anchors: Anchors) -> None:
        self.codec = codec = anchors.codec
        self._shown = np.isfinite(anchors.fields).any(axis=0)
        levels = ((anchors.fields - codec.low) / codec.bin_width - 0.5).clip(0, codec.n_levels - 1)
        self.cells = int(self._shown.sum())
        self._states = codec.state_table()[self._shown]
        self._unused = np.random.default_rng(0)
        self._spline = AnchorSpline().fit_fields(replace(anchors, fields=levels), self._unused)

    def levels(self, time: float) -> np.ndarray:
        (field,) = self._spline.generate(np.array([time]), self._unused)
        return field[self._shown].clip(0, self.codec.n_levels - 1)

    def nearest(self, time: float, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The `count` nearest states of every cell, and a probability for each."""
        centre = self.levels(time)
        lowest = np.rint(centre - (count - 1) / 2).astype(int).clip(0, self.codec.n_levels - count)
        levels = lowest + np.arange(count)[:, None]
        shares = np.exp(-(((levels - centre) / _BLUR) ** 2) / 2)
        shares /= shares.sum(axis=0) * self.cells
        return self._states[np.arange(self.cells), levels].ravel(), shares.ravel()

    def loss(self, time: float, device: Device) -> Loss:
        """What a decoder needs of each cell: much probability in a window round the right level,
        centred on it and not spread out. A divergence would not tell a near miss from a far one."""
        size, cells = self.codec.n_levels, self.cells
        unit = max(1, size / 64)
        levels = np.arange(size, dtype=np.float32)
        gaps = (levels - self.levels(time).astype(np.float32)[:, None]) / unit
        window = 1 / (1 + np.square(np.square(gaps * (unit / max(1.5, size / 8)))))

        def function(values: Array) -> tuple[float, Array]:
            probabilities = device.get(values)
            probabilities[0] = 0  # the decoder drops the shots in which no gate acts
            inside = probabilities[self._states] * window
            mass = inside.sum(axis=1, keepdims=True) + 1e-3 / cells
            inside *= gaps
            bias = inside.sum(axis=1, keepdims=True) / mass
            spread = np.einsum("cl,cl->c", inside, gaps)[:, None] / mass
            costs = _BIAS_COST * bias**2 + _SPREAD_COST * spread
            by_level = (_SPREAD_COST * gaps + 2 * _BIAS_COST * bias) * gaps
            by_level -= 1 + costs + _BIAS_COST * bias**2
            by_level *= window
            by_level /= mass * cells
            gradient = np.zeros_like(probabilities)
            gradient[self._states] = by_level
            gradient[0] = 0
            return float(np.mean(costs - np.log(mass * cells))), device.put(gradient)

        return Loss(function)
