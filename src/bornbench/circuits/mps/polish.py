"""Narrow a wide MPS to bond `chi`: reorder its sites, then fit variationally."""

import numpy as np

from bornbench.circuits.mps import Mps
from bornbench.circuits.mps.draws import likely_bits
from bornbench.circuits.mps.growth import compress, leading_basis

_SWAP_SWEEPS = 4
_FIT_SWEEPS = 4
_START_DRAWS = 255


def narrowed(wide: Mps, chi: int) -> Mps:
    """An MPS near `wide`, with bond at most `chi`."""
    if wide.bond <= chi:
        return wide
    tensors, order, bond = wide.tensors, wide.order.copy(), wide.bond
    for _ in range(_SWAP_SWEEPS):
        tensors = _mirrored(_swap_sweep(tensors, order, bond, chi))
        order = order[::-1].copy()
    return _fit(compress(tensors, chi), tensors, order)


def fitted_product(wide: Mps) -> Mps:
    """A fit of bond 1 that starts from one likely state, and so settles on one mode.

    A cut keeps the symmetries of the state, and a fit from there never leaves their saddle.
    """
    bits = likely_bits(wide.tensors, _START_DRAWS, np.random.default_rng(0))
    return _fit(list(np.eye(2)[bits].reshape(-1, 1, 2, 1)), wide.tensors, wide.order)


def _fit(fitted: list[np.ndarray], tensors: list[np.ndarray], order: np.ndarray) -> Mps:
    for _ in range(_FIT_SWEEPS):
        fitted, tensors = _mirrored(_fit_sweep(fitted, tensors)), _mirrored(tensors)
        order = order[::-1].copy()
    return Mps(fitted, order)


def _mirrored(tensors: list[np.ndarray]) -> list[np.ndarray]:
    """Read from the other end, which makes a left-canonical state right-canonical."""
    return [np.ascontiguousarray(tensor.T) for tensor in reversed(tensors)]


def _swap_sweep(
    tensors: list[np.ndarray], order: np.ndarray, bond: int, chi: int
) -> list[np.ndarray]:
    """Exchange neighbours, in `order` too, where their cut then has less weight beyond `chi`."""
    swept, centre = [], tensors[0]
    for site, tensor in enumerate(tensors[1:]):
        pair = np.tensordot(centre, tensor, 1)
        cuts = np.stack([pair, pair.swapaxes(1, 2)]).reshape(2, 2 * len(pair), -1)
        densities = cuts @ cuts.swapaxes(1, 2)
        tails = np.linalg.eigvalsh(densities)[:, :-chi].sum(axis=1)
        swap = int(tails[1] < tails[0] - 1e-12)
        if swap:
            order[[site, site + 1]] = order[[site + 1, site]]
        basis = leading_basis(densities[swap], min(bond, cuts.shape[2]))
        swept.append(basis.reshape(len(pair), 2, -1))
        centre = (basis.T @ cuts[swap]).reshape(-1, 2, tensor.shape[2])
    return [*swept, centre / np.linalg.norm(centre)]


def _fit_sweep(fitted: list[np.ndarray], target: list[np.ndarray]) -> list[np.ndarray]:
    """Give each tensor in turn the value that overlaps most with the target."""
    rights = [np.ones((1, 1))]
    for own, other in zip(fitted[:0:-1], target[:0:-1], strict=True):
        right = (other @ rights[-1]).reshape(len(other), -1) @ own.reshape(len(own), -1).T
        rights.append(_rescaled(right))
    swept, left = [], np.ones((1, 1))
    for other in target:
        block = (left @ other.reshape(len(other), -1)).reshape(-1, other.shape[2])
        basis = np.linalg.qr(block @ rights.pop())[0]
        swept.append(basis.reshape(len(left), 2, -1))
        left = _rescaled(basis.T @ block)
    swept[-1] = swept[-1] * np.sign(left.item())
    return swept


def _rescaled(overlaps: np.ndarray) -> np.ndarray:
    """Over thousands of sites they would underflow."""
    return overlaps / (np.abs(overlaps).max() or 1)
