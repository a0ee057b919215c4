"""Each cell's level, where its shots are a peak over a background that all cells share.

The peak's height and width, the background and the field's smoothness are all estimated from the
one table of shots, (height, width, levels).
"""

import numpy as np

_ROUNDS = 5
_NARROWEST = 0.5  # of a peak, in levels
_SURPRISE = 1e-3  # the least prior chance that a cell is unlike all its neighbours
_PAIRS = (0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0)


def peak_levels(table: np.ndarray) -> np.ndarray:
    """Fractional levels, (height, width)."""
    signal = _signal(table.astype(np.float32))
    levels = np.arange(table.shape[2], dtype=np.float64)
    if signal.sum(axis=2).max() < 0.5:
        signal = table
    sums = signal @ levels[:, None] ** np.arange(3)
    sums[sums[..., 0] < min(0.5, sums[..., 0].max())] = 0
    shots = sums[..., 0].copy()
    count, first, second = np.moveaxis(filled(sums), 2, 0)
    mean = first / count
    spread = np.maximum(second - count * mean**2, 0)
    return _denoised(mean, spread, shots).clip(0, levels[-1])


def filled(table: np.ndarray) -> np.ndarray:
    """Give each empty cell, in place, what the nearest cells that are not empty hold."""
    while (empty := ~table.any(axis=2)).any():
        table[empty] = _neighbours(table)[empty] / 4
    return table


def _signal(table: np.ndarray) -> np.ndarray:
    """The part of each count that is due to the peak, by expectation-maximisation.

    Counts are Poisson. A cell's peak is at one of the levels or, as under a mask, is absent. Its
    prior is what its four neighbours believed in the round before.
    """
    height, width, size = table.shape
    counts = table.reshape(-1, size)
    gaps = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    drift = np.eye(size + 1, dtype=np.float32)
    drift[:size, :size] = _by_column((1 + (32 * gaps / size) ** 2) ** -1.5).T
    totals = counts.mean(axis=0, dtype=np.float64)
    background, peak, scale = (totals + totals.mean()) / 4, totals.sum() / 2, size / 48
    prior = np.ones((len(counts), size + 1), np.float32)
    belief = np.empty_like(prior)
    for _ in range(_ROUNDS):
        odds = peak * _by_column(np.exp(-gaps / max(scale, _NARROWEST))) / background[:, None]
        belief[:, :size], belief[:, size] = counts @ np.log1p(odds).astype(np.float32), peak
        belief -= belief.max(axis=1, keepdims=True)
        np.exp(belief.clip(-40, None, out=belief), out=belief)  # tinier floats are slow
        belief *= prior
        belief /= belief.sum(axis=1, keepdims=True)
        share = odds / (1 + odds)
        share[share < 1e-9] = 0
        claimed = (counts.T @ belief[:, :size]) * share  # [level of the shot, level of the peak]
        background = np.maximum(totals - claimed.sum(axis=1) / len(counts), totals.mean() / 100)
        total = claimed.sum() + 1e-9
        peak, scale = total / (belief[:, :size].sum() + 1e-9), (claimed * gaps).sum() / total
        around = _neighbours(belief.reshape(height, width, -1)).reshape(belief.shape)
        prior = around @ drift + np.float32(_SURPRISE / size)
    return (counts * (belief[:, :size] @ share.T.astype(np.float32))).reshape(table.shape)


def _denoised(mean: np.ndarray, spread: np.ndarray, shots: np.ndarray) -> np.ndarray:
    """Move each cell towards what its neighbours predict, by the share of the gap that is noise.

    Shot noise is independent from cell to cell, so a regression on the neighbours cannot learn it.
    """
    height, width = mean.shape
    padded = np.pad(mean, 2, "reflect", reflect_type="odd")
    pairs = np.stack(
        [
            padded[2 + dy :, 2 + dx :][:height, :width]
            + padded[2 - dy :, 2 - dx :][:height, :width]
            for dy, dx in _PAIRS
        ],
        axis=2,
    )
    bends = pairs - 2 * mean[..., None]
    seen = shots > 0
    # The weights add up to a half, so that a plane is left as it is.
    weights = np.linalg.solve(
        bends[seen].T @ bends[seen] + np.eye(len(_PAIRS)), np.ones(len(_PAIRS))
    )
    gap = bends @ (weights / (2 * weights.sum()))
    variance = _nearby(spread) / (_nearby(np.maximum(shots - 1, 0)) + 1e-9)
    noise = variance / np.maximum(shots, 0.5)
    detail = np.maximum(_nearby(gap**2) - _nearby(noise), 0)
    return mean + np.where(seen, noise / (noise + detail + 1e-9), 1) * gap


def _nearby(values: np.ndarray) -> np.ndarray:
    """A weighted sum over the cells within three steps."""
    for _ in range(3):
        values = (values + _neighbours(values)) / 5
    return values


def _by_column(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=0)


def _neighbours(table: np.ndarray) -> np.ndarray:
    """The sum over the cells above, below, left and right."""
    total = np.zeros_like(table)
    total[1:] += table[:-1]
    total[:-1] += table[1:]
    total[:, 1:] += table[:, :-1]
    total[:, :-1] += table[:, 1:]
    return total
