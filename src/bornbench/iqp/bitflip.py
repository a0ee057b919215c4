"""Engines for an IQP circuit's classical twin (Recio-Armengol, Ahmed and Bowles, arXiv:2503.02934).

Each gate flips its bits with probability sin^2 theta, so <Z_a> is the product of cos 2 theta over
the gates that share an odd number of bits with a. Equivalently a gate acts a Poisson number of
times, at the rate -ln |cos 2 theta| / 2, and once more if the cosine is negative.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from bornbench.dataset import Dataset
from bornbench.iqp.devices import Device, DeviceName
from bornbench.iqp.estimator import Estimator
from bornbench.iqp.exact import ExactEngine
from bornbench.iqp.gates import GateSet
from bornbench.iqp.losses import Loss
from bornbench.kernels.products import odd_shots
from bornbench.mmd import draw_masks, sliced_columns, unbiased_square
from bornbench.optimizers import Objective
from bornbench.walsh import walsh_hadamard_in_place

_CHUNK_CELLS = 2**22


class _Flips(NamedTuple):
    """Each gate's Poisson rate and its derivative by the angle, and the bits that start at 1."""

    rates: np.ndarray
    derivatives: np.ndarray
    ones: np.ndarray

    @classmethod
    def of(cls, gates: GateSet, angles: ArrayLike) -> "_Flips":
        doubled = 2 * gates.checked(angles)
        cos = np.cos(doubled)  # never exactly 0 in floating point
        members = gates.subsets[cos < 0]
        ones = np.bincount(members[members >= 0], minlength=gates.n) % 2
        return cls(-np.log(np.abs(cos)) / 2, np.tan(doubled), ones)


class ExactBitflip(ExactEngine):
    """As `ExactEngine`, on the CPU and always in double precision, since a probability is a
    difference of parities."""

    def __init__(
        self, gates: GateSet, device: DeviceName | Device = "cpu", dtype: DTypeLike = np.float64
    ) -> None:
        super().__init__(gates, "cpu", np.float64)
        self._shift, self._signs = 0, np.ones(1, np.int8)

    def loss_and_gradient(self, angles: ArrayLike, loss: Loss) -> tuple[float, np.ndarray]:
        flips, values = _Flips.of(self.gates, angles), self._values
        values[:] = coefficients = self._coefficients(flips)
        if loss.of == "probabilities":
            self._to_probabilities(values)
        value, values[:] = loss.function(values)
        if loss.of == "probabilities":
            walsh_hadamard_in_place(values)
            values *= 1 / len(values)
        values *= coefficients
        walsh_hadamard_in_place(values)
        return float(value), (values[self.gates.masks] - values[0]) * flips.derivatives

    def _forward(self, angles: ArrayLike) -> np.ndarray:
        return self._to_probabilities(self._coefficients(_Flips.of(self.gates, angles)))

    def _coefficients(self, flips: _Flips) -> np.ndarray:
        values = self._cos
        self.device.clear(values)
        values[self.gates.masks] = flips.rates
        values[0] -= flips.rates.sum()
        np.exp(walsh_hadamard_in_place(values), out=values)
        if (shift := int(flips.ones @ 2 ** np.arange(self.gates.n))) != self._shift:
            odd = np.bitwise_count(np.arange(len(values), dtype=np.uint32) & shift) & 1
            self._shift, self._signs = shift, 1 - 2 * odd.view(np.int8)
        return np.multiply(values, self._signs, out=values)

    def _to_probabilities(self, values: np.ndarray) -> np.ndarray:
        np.abs(walsh_hadamard_in_place(values), out=values)  # rounding may give -1e-17
        return np.multiply(values, 1 / len(values), out=values)


class BitflipEstimator(Estimator):
    """As `Estimator`, on the CPU. Parities are exact, so only the masks of MMD^2 are sampled."""

    def parities(
        self, angles: ArrayLike, masks: np.ndarray, repeats: int, rng: np.random.Generator
    ) -> np.ndarray:
        flips, masks = _Flips.of(self.gates, angles), self.gates.checked_masks(masks)
        most = self._index.most_overlaps(int(masks.sum(axis=1).max(initial=0)))
        blocks = np.array_split(masks, 1 + len(masks) * most // _CHUNK_CELLS)
        exact = [self._parities(flips, block)[0] for block in blocks]
        return np.broadcast_to(np.concatenate(exact), (repeats, len(masks)))

    def mmd_objective(
        self, data: Dataset, bandwidths: Sequence[float], rng: np.random.Generator
    ) -> Objective:
        self.gates.require_data(data)
        columns, worth = sliced_columns(data)

        def objective(angles: np.ndarray) -> tuple[float, np.ndarray]:
            masks = draw_masks(data.n, bandwidths, self.masks, rng)
            owners, bits = np.divmod(np.flatnonzero(masks.view(bool)), data.n)
            seen = 1 - 2 * odd_shots(columns, worth, owners, bits, self.masks) / data.total
            model, pull_back = self._parities(_Flips.of(self.gates, angles), masks)
            loss = np.mean(model * (model - 2 * seen) + unbiased_square(seen, data.total))
            return float(loss), pull_back(2 * (model - seen) / self.masks)

        return objective

    def _parities(
        self, flips: _Flips, masks: np.ndarray
    ) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """Also the map from a gradient by them to that by the angles. Rates add up over a mask as
        the estimator's angles do."""
        count = len(masks)
        owners, bits = np.divmod(np.flatnonzero(masks.view(bool)), self.gates.n)
        self._index.most_overlaps(int(np.bincount(owners).max(initial=0)))  # refuses long masks
        n, subsets, overlaps = self.gates.n, self.gates.subsets, self._index.overlaps(owners, bits)
        totals = np.bincount(subsets.ravel() + 1, flips.rates.repeat(subsets.shape[1]), n + 1)[1:]
        surplus = np.bincount(overlaps.masks, overlaps.surplus * flips.rates[overlaps.gates], count)
        signs = 1 - 2 * (np.bincount(owners, flips.ones[bits], count) % 2)
        parities = signs * np.exp(2 * (surplus - np.bincount(owners, totals[bits], count)))

        def pull_back(upstream: np.ndarray) -> np.ndarray:
            by_sum = -2 * upstream * parities
            by_rate = np.bincount(bits, by_sum[owners], n + 1)[subsets].sum(axis=1)
            corrections = overlaps.surplus * by_sum[overlaps.masks]
            by_rate = by_rate - np.bincount(overlaps.gates, corrections, len(subsets))
            return by_rate * flips.derivatives

        return parities, pull_back


def draw_flips(
    gates: GateSet, angles: ArrayLike, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` exact rows, in a time that grows with the flips made rather than with the gates."""
    flips, width = _Flips.of(gates, angles), gates.n + 1  # the filler -1 lands in a spare column
    step = max(1, int(_CHUNK_CELLS / (width + flips.rates.sum() * gates.subsets.shape[1])))
    rows = np.empty((count, gates.n), np.uint8)
    for block in np.split(rows, range(step, count, step)):
        acting = gates.subsets.repeat(rng.poisson(flips.rates * len(block)), axis=0)
        cells = width * rng.integers(max(1, len(block)), size=(len(acting), 1)) + acting + 1
        times = np.bincount(cells.ravel(), minlength=len(block) * width).reshape(-1, width)
        block[:] = (times[:, 1:] + flips.ones) & 1
    return rows
