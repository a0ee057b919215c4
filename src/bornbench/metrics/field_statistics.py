"""What the scores measure in a stack of fields, (time, ny, nx) with NaN where masked."""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bornbench.kernels.field_sums import add_step_powers

ORDERS = (2, 3, 4)
CHANNELS = (1, 16, 32, 64)
_TENSION = 0.02  # keeps the spline from overshooting across a wide mask
_CELLS_AT_ONCE = 2**16  # small enough for the cache


def anomalies(
    fields: np.ndarray, over: int | tuple[int, int] = (1, 2), masked: float = 0.0
) -> np.ndarray:
    """The fields less their mean `over` space or time, and `masked` where they are NaN."""
    seen = ~np.isnan(fields)
    if seen.all():
        return fields - fields.mean(axis=over, keepdims=True)
    filled = np.where(seen, fields, 0.0)
    counts = np.maximum(seen.sum(axis=over, keepdims=True), 1)
    return np.where(seen, filled - filled.sum(axis=over, keepdims=True) / counts, masked)


def inpainted(fields: np.ndarray) -> np.ndarray:
    """Masked cells filled by the spline of least curvature through the others.

    A constant would draw the mask's outline on true and generated fields alike, and that shared
    detail would hide what a model gets wrong.
    """
    masked = np.isnan(fields)
    if not masked.any():
        return fields
    from scipy import sparse
    from scipy.sparse.linalg import splu

    steps = [sparse.csr_array(np.diff(np.eye(size), axis=0)) for size in fields.shape[:0:-1]]
    laplacian = sparse.kronsum(*(each.T @ each for each in steps), format="csr")
    bending = laplacian @ laplacian + _TENSION * laplacian
    filled = np.where(masked, 0.0, fields).reshape(len(fields), -1)
    frames_by_mask: dict[bytes, list[int]] = {}
    for frame in np.flatnonzero(masked.any(axis=(1, 2))).tolist():
        frames_by_mask.setdefault(masked[frame].tobytes(), []).append(frame)
    for frames in frames_by_mask.values():
        holes = np.flatnonzero(masked[frames[0]])
        rows = bending[holes]
        solver = splu(rows[:, holes].tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        filled[np.ix_(np.array(frames), holes)] = -solver.solve(rows @ filled[frames].T).T
    return filled.reshape(fields.shape)


def energy_spectrum(fields: np.ndarray) -> np.ndarray:
    """Mean variance in shells of k = 1, 2, ... waves per domain, up to the shorter side's limit.

    The fields must have no NaN. Cosines need no periodic domain, and unlike a windowed Fourier
    transform they weigh the cells at the edges in full.
    """
    _, ny, nx = fields.shape
    down, across = _cosines(ny), _cosines(nx).T
    power = sum(((down @ block @ across) ** 2).sum(axis=0) for block in _blocks(fields))
    shells = np.ceil(np.hypot(*np.ogrid[:ny, :nx]) / 2).astype(int)
    return np.bincount(shells.ravel(), np.ravel(power))[1 : min(ny, nx) // 2 + 1] / fields.size


def _cosines(size: int) -> np.ndarray:
    """The orthonormal DCT-II. Row m has m half waves."""
    basis = np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def separations(ny: int, nx: int) -> np.ndarray:
    """1, 2, 4, ... cells, up to half the shorter side."""
    return 2 ** np.arange((min(ny, nx) // 2).bit_length())


def structure_functions(fields: np.ndarray) -> np.ndarray:
    """Mean |f(a) - f(b)|^p over unmasked pairs along x and y, as (ORDERS, separations)."""
    lags = separations(*fields.shape[1:])
    sums, nx = np.zeros((len(lags), 1 + len(ORDERS))), fields.shape[2]
    for block in _blocks(np.ascontiguousarray(fields, np.float64)):
        for lag, powers in zip(lags, sums, strict=True):
            add_step_powers(block.reshape(len(block), -1), lag * nx, powers)
            add_step_powers(block.reshape(-1, nx), lag, powers)
    return sums.T[1:] / np.maximum(sums[:, 0], 1)


@cache
def encoder_weights() -> list[np.ndarray]:
    """He-normal kernels, (out, in, 3, 3). NumPy promises that RandomState's never change."""
    fixed = np.random.RandomState(0)
    return [
        fixed.normal(0, np.sqrt(2 / (9 * before)), (after, before, 3, 3))
        for before, after in pairwise(CHANNELS)
    ]


def conv_features(fields: np.ndarray) -> np.ndarray:
    """(time, 64): three stride-2 Conv-ReLU blocks and an average pool. It takes no NaN."""
    features = []
    for block in _blocks(fields):
        layer = block[..., None]
        for weights in encoder_weights():
            padded = np.pad(layer, ((0, 0), (1, 1), (1, 1), (0, 0)))
            patches = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::2, ::2]
            layer = np.tensordot(patches, weights, ((4, 5, 3), (2, 3, 1)))
            np.maximum(layer, 0, out=layer)
        features.append(layer.mean(axis=(1, 2)))
    return np.concatenate(features)


def _blocks(fields: np.ndarray) -> list[np.ndarray]:
    size = max(1, _CELLS_AT_ONCE // fields[0].size)
    return [fields[start : start + size] for start in range(0, len(fields), size)]
