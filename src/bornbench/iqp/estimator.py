"""Unbiased estimates for IQP circuits of any size, from uniformly random spins z.

<Z_a> is the mean of cos(2 sum of theta_s z_s), over the gates s that share an odd number of qubits
with a. Let the field F_i be the sum of theta_s z_s over the gates on qubit i. Adding up the fields
of a counts a gate once for each shared qubit, so only those that share two or more are corrected.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bornbench.dataset import Dataset
from bornbench.errors import InputError, require_at_least
from bornbench.iqp.devices import Array, Device, DeviceName, device_named
from bornbench.iqp.gates import GateSet
from bornbench.iqp.overlaps import MaskOverlaps, PairIndex
from bornbench.kernels.products import odd_shots
from bornbench.mmd import draw_masks, sliced_columns, unbiased_square
from bornbench.optimizers import Objective

MAX_CELLS = 2**28  # qubits times samples, or times masks
_MAX_OVERLAPS = 2**23
_MATRIX_GAIN = 32  # a matrix of couplings pays once one cell in so many holds a gate
_SAMPLES_PER_REPEAT = 128


class _MaskBlock(NamedTuple):
    """Some of the masks, with cos and sin for each of them and each sample."""

    span: slice
    owners: np.ndarray
    qubits: np.ndarray
    overlaps: MaskOverlaps
    cos: Array
    sin: Array


class Estimator:
    """Unbiased parities and MMD^2 at any width (Recio-Armengol et al., arXiv:2503.02934).

    Args:
        gates: The circuit's gates.
        device: `cpu` or `cuda`.
        masks: Drawn anew at each call of an objective.
        samples: Spin vectors, likewise.
    """

    def __init__(
        self,
        gates: GateSet,
        device: DeviceName | Device = "cpu",
        masks: int = 1000,
        samples: int = 1000,
    ) -> None:
        require_at_least(1, masks=masks)
        require_at_least(2, samples=samples)
        if gates.n * max(masks, samples) > MAX_CELLS:
            raise InputError(
                f"With {gates.n:,} qubits, masks and samples can each be up to "
                f"{MAX_CELLS // gates.n:,}, not {max(masks, samples):,}."
            )
        self.gates, self.device = gates, device_named(device)
        self.masks, self.samples = masks, samples
        self._index = PairIndex(gates)
        in_matrix = gates.weights == 2
        in_matrix &= in_matrix.sum() * _MATRIX_GAIN >= gates.n**2
        self._coupled = np.flatnonzero(in_matrix)
        cells = gates.subsets[in_matrix, :2].reshape(-1, 2) @ np.array([gates.n, 1])
        if not np.diff(np.sort(cells)).all():
            raise InputError("A gate is listed twice. Add up its angles.")
        self._cells = self.device.put(cells, np.int64)
        self._others, columns = np.nonzero((gates.subsets >= 0) & ~in_matrix[:, None])
        self._homes = gates.subsets[self._others, columns]
        self._members = gates.subsets[self._others]

    def parities(
        self, angles: ArrayLike, masks: np.ndarray, repeats: int, rng: np.random.Generator
    ) -> np.ndarray:
        """`repeats` independent rows of unbiased estimates of <Z_a>, for each 0/1 row a."""
        spins = self._spins(repeats * _SAMPLES_PER_REPEAT, rng)
        estimates = np.empty((len(masks), repeats))
        for block in self._blocks(
            self.gates.checked(angles), self.gates.checked_masks(masks), spins
        ):
            means = block.cos.reshape(len(block.cos), repeats, -1).mean(axis=2)
            estimates[block.span] = self.device.get(means)
        return estimates.T

    def mmd_objective(
        self, data: Dataset, bandwidths: Sequence[float], rng: np.random.Generator
    ) -> Objective:
        """Unbiased in the masks, the spins and the shots, and so is its gradient."""
        self.gates.require_data(data)
        columns, worth = sliced_columns(data)
        device, samples = self.device, self.samples

        def objective(angles: np.ndarray) -> tuple[float, np.ndarray]:
            angles = self.gates.checked(angles)
            masks = draw_masks(data.n, bandwidths, self.masks, rng)
            spins = self._spins(samples, rng)
            by_field = device.table(data.n, samples)
            loss, gradient = 0.0, np.zeros(len(angles))
            for block in self._blocks(angles, masks, spins):
                cos, sin = block.cos, block.sin
                odd = odd_shots(columns, worth, block.owners, block.qubits, len(cos))
                seen = 1 - 2 * odd / data.total
                sums = device.get(cos.sum(axis=1)).astype(np.float64)
                squares = device.get(device.xp.einsum("ij,ij->i", cos, cos))
                loss += np.sum(
                    (sums**2 - squares) / (samples * (samples - 1))
                    - 2 * seen * sums / samples
                    + unbiased_square(seen, data.total)
                )
                cos -= device.put(sums - seen * (samples - 1), np.float32)[:, None]
                sin *= cos
                self._pull_back(block, sin, spins, by_field, gradient)
            self._pull_back_fields(by_field, spins, gradient)
            gradient *= 4 / (self.masks * samples * (samples - 1))
            return float(loss / self.masks), gradient

        return objective

    def _spins(self, count: int, rng: np.random.Generator) -> Array:
        cells = self.gates.n * count
        bits = np.unpackbits(np.frombuffer(rng.bytes(-(-cells // 8)), np.uint8), count=cells)
        return self.device.put(1 - 2 * bits.view(np.int8).reshape(-1, count), np.float32)

    def _fields(self, angles: np.ndarray, spins: Array) -> Array:
        """Doubled, as the cosine wants them."""
        device, n = self.device, self.gates.n
        if len(self._coupled):
            upper = device.table(n, n)
            upper.reshape(-1)[self._cells] = device.put(2 * angles[self._coupled], np.float32)
            fields = (upper + upper.T) @ spins
            fields *= spins
        else:
            fields = device.table(*spins.shape)
        device.add_products(fields, self._homes, 2 * angles[self._others], spins, self._members)
        return fields

    def _pull_back_fields(self, upstream: Array, spins: Array, gradient: np.ndarray) -> None:
        dots = self.device.dot_products(upstream, self._homes, spins, self._members)
        np.add.at(gradient, self._others, dots)
        if len(self._coupled):
            upstream *= spins
            one_way = upstream @ spins.T
            both = (one_way + one_way.T).reshape(-1)
            gradient[self._coupled] += self.device.get(both[self._cells])

    def _blocks(self, angles: np.ndarray, masks: np.ndarray, spins: Array) -> Iterator[_MaskBlock]:
        device, samples = self.device, spins.shape[1]
        all_owners, all_qubits = np.divmod(np.flatnonzero(masks.view(bool)), self.gates.n)
        most = self._index.most_overlaps(int(np.bincount(all_owners).max(initial=0)))
        step = max(1, min(device.block_cells // samples, _MAX_OVERLAPS // (most + 1), len(masks)))
        fields = self._fields(angles, spins)
        all_cos, all_sin = device.table(step, samples), device.table(step, samples)
        for start in range(0, len(masks), step):
            count = min(step, len(masks) - start)
            low, high = np.searchsorted(all_owners, [start, start + count])
            owners, qubits = all_owners[low:high] - start, all_qubits[low:high]
            overlaps = self._index.overlaps(owners, qubits)
            cos, sin = all_cos[:count], all_sin[:count]
            device.clear(cos)
            device.add_products(cos, owners, np.ones(len(owners)), fields, qubits[:, None])
            corrections = -2 * overlaps.surplus * angles[overlaps.gates]
            members = self.gates.subsets[overlaps.gates]
            device.add_products(cos, overlaps.masks, corrections, spins, members)
            device.turn(cos.reshape(-1), sin.reshape(-1))
            yield _MaskBlock(slice(start, start + count), owners, qubits, overlaps, cos, sin)

    def _pull_back(
        self,
        block: _MaskBlock,
        upstream: Array,
        spins: Array,
        by_field: Array,
        gradient: np.ndarray,
    ) -> None:
        device, overlaps, ones = self.device, block.overlaps, np.ones(len(block.owners))
        device.add_products(by_field, block.qubits, ones, upstream, block.owners[:, None])
        members = self.gates.subsets[overlaps.gates]
        dots = device.dot_products(upstream, overlaps.masks, spins, members)
        np.add.at(gradient, overlaps.gates, -overlaps.surplus * dots)
