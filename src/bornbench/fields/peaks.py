"""Each cell's level, where its shots are a peak over a background that all cells share.

The peak's height and width, the background and the field's smoothness are all estimated from the
one table of shots, (height, width, levels).
"""

import numpy as np

MAX_PEAK_BITS = 10

_ENOUGH = 12  # shots in a cell
_POOLINGS = 3
_SEARCHES = 4
_REFINEMENTS = 4
_NARROWEST = 1 / 64  # of a peak that is being searched for, as a share of the range
_TRUST = 0.3  # interference makes the background lumpier than Poisson noise
_SURPRISE = 1e-4  # the least prior chance that a cell is unlike all its neighbours
_PAIRS = (0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0)


def peak_levels(table: np.ndarray) -> np.ndarray:
    """Fractional levels, (height, width)."""
    pooled = table.astype(np.float32)
    for _ in range(_POOLINGS):  # too few shots in a cell cannot tell a peak from chance
        if (lacking := _ENOUGH / pooled.sum(axis=2).mean() - 1) > 0:
            pooled += min(lacking / 4, 1) * _neighbours(pooled)
    shares, background, peak = _search(pooled)
    cells, levels = np.divmod(hit := np.flatnonzero(table > 0), table.shape[2])
    counts, shares = table.ravel()[hit], shares.ravel()[hit] + 1e-9
    for _ in range(_REFINEMENTS):
        signal = counts * shares
        moments = [np.bincount(cells, signal * levels**k, table[..., 0].size) for k in range(3)]
        centre, variance = _denoised(np.stack(moments, axis=1).reshape(*table.shape[:2], 3))
        # A window as narrow as the peak would cut off its flanks, and shrink with every round.
        window = (variance + 1).ravel()[cells]
        gaps = levels - centre.ravel()[cells]
        density = peak * np.exp(-(gaps**2) / (2 * window)) / np.sqrt(2 * np.pi * window)
        shares = density / (density + background[levels]) + 1e-9
    return centre.clip(0, table.shape[2] - 1)


def filled(table: np.ndarray) -> np.ndarray:
    """Give each empty cell, in place, what the nearest cells that are not empty hold."""
    while (empty := ~table.any(axis=2)).any():
        table[empty] = _neighbours(table)[empty] / 4
    return table


def _search(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """By expectation-maximisation: the share of each count that is due to the peak, the
    background's shots in a cell at each level, and the shots in a peak.

    Counts are Poisson. A cell's peak is at one of the levels or, as under a mask, is absent. Its
    prior is what its four neighbours believed in the round before.
    """
    height, width, size = table.shape
    counts = table.reshape(-1, size)
    gaps = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    drift = np.eye(size + 1, dtype=np.float32)
    drift[:size, :size] = _by_column((1 + (16 * gaps / size) ** 2) ** -3).T
    totals = counts.mean(axis=0, dtype=np.float64)
    background, peak, scale = (totals + totals.mean()) / 4, totals.sum() / 2, 0.0
    prior = np.ones((len(counts), size + 1), np.float32)
    belief = np.empty_like(prior)
    for _ in range(_SEARCHES):
        shapes = _by_column(np.exp(-gaps / max(scale, _NARROWEST * size)))
        odds = peak * shapes / background[:, None]  # [level of the shot, level of the peak]
        belief[:, :size] = counts @ (_TRUST * np.log1p(odds)).astype(np.float32)
        belief[:, size] = _TRUST * peak
        belief -= belief.max(axis=1, keepdims=True)
        np.exp(belief.clip(-40, None, out=belief), out=belief)  # tinier floats are slow
        belief *= prior
        belief /= belief.sum(axis=1, keepdims=True)
        share = odds / (1 + odds)
        claimed = (counts.T @ belief[:, :size]) * share
        background = np.maximum(totals - claimed.sum(axis=1) / len(counts), totals.mean() / 100)
        total = claimed.sum() + 1e-9
        peak, scale = total / (belief[:, :size].sum() + 1e-9), (claimed * gaps).sum() / total
        around = _neighbours(belief.reshape(height, width, -1)).reshape(belief.shape)
        prior = around @ drift + np.float32(_SURPRISE / size)
    return belief[:, :size] @ share.T.astype(np.float32), background, peak


def _denoised(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each peak's centre and variance, from its sums of level^0, level^1 and level^2.

    A cell moves towards what its neighbours predict, by the share of the gap that is shot noise.
    """
    moments[moments[..., 0] < min(0.5, moments[..., 0].max())] = 0
    shots = moments[..., 0].copy()
    count, first, second = np.moveaxis(filled(moments), 2, 0)
    mean = first / count
    spread = np.maximum(second - count * mean**2, 0)
    variance = _nearby(spread) / (_nearby(np.maximum(count - 1, 0)) + 0.1)
    gap = _from_neighbours(mean, shots > 0) - mean
    noise = (variance + 1 / 12) / np.maximum(shots, 0.5)
    detail = np.maximum(_nearby(gap**2) - _nearby(noise), 0)
    return mean + noise / (noise + detail) * gap, variance


def _from_neighbours(mean: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A regression of each cell on those around it, which cannot learn the cell's own noise."""
    height, width = mean.shape
    padded = np.pad(mean, 2, "reflect", reflect_type="odd")

    def shifted(dy: int, dx: int) -> np.ndarray:
        return padded[2 + dy : 2 + dy + height, 2 + dx : 2 + dx + width]

    middles = np.stack([(shifted(dy, dx) + shifted(-dy, -dx)) / 2 for dy, dx in _PAIRS], axis=2)
    bends = (middles - mean[..., None])[seen]
    weights = np.linalg.solve(bends.T @ bends + np.eye(len(_PAIRS)), np.ones(len(_PAIRS)))
    return middles @ (weights / weights.sum())


def _nearby(values: np.ndarray) -> np.ndarray:
    """A weighted sum over the cells within two steps."""
    for _ in range(2):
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
