"""Tell a field's own extremes from spurious values."""

import numpy as np

_TAIL = 0.01
_GAP = 4.0


def plausible_range(fields: np.ndarray) -> tuple[float, float]:
    """The least and greatest value of (frames, ny, nx) that are not spurious.

    Two kinds are. A spike lies further outside the span of the 3 x 3 medians and the central 96%
    than that span is wide. A stray patch, such as an undeclared fill value, is in the outer 1% and
    parted from the rest by a gap of four times their range. Some value must be finite.
    """
    values = np.sort(fields[np.isfinite(fields)]).astype(np.float64)
    tail = int(_TAIL * len(values))
    first = _strays(-values[::-1], tail)
    values = values[first : len(values) - _strays(values, tail)]
    extremes = [
        _median_range(np.where((frame >= values[0]) & (frame <= values[-1]), frame, np.nan))
        for frame in fields
    ]
    extremes.append((values[2 * tail], values[-1 - 2 * tail]))  # medians understate a noisy field
    low, high = min(low for low, _ in extremes), max(high for _, high in extremes)
    if low < high:
        values = values[(values >= 2 * low - high) & (values <= 2 * high - low)]
    return float(values[0]), float(values[-1])


def _strays(ascending: np.ndarray, tail: int) -> int:
    """How many of the last `tail` values lie beyond a wide gap."""
    top = ascending[len(ascending) - tail - 1 :]
    spread = top[:-1] - ascending[tail]
    gaps = np.flatnonzero((spread > 0) & (np.diff(top) > _GAP * spread))
    return tail - int(gaps[0]) if gaps.size else 0


def _median_range(frame: np.ndarray) -> tuple[float, float]:
    height, width = frame.shape
    padded = np.pad(frame, 1, constant_values=np.nan)
    near = [padded[j : j + height, i : i + width] for j in range(3) for i in range(3)]
    ordered = np.sort(np.stack(near, axis=-1))  # NaN sorts last
    known = np.isfinite(ordered).sum(axis=-1, keepdims=True)
    # Of two middle values, the one that is less extreme.
    upper, lower = (np.take_along_axis(ordered, k // 2, -1)[known >= 3] for k in (known, known - 1))
    return float(upper.min(initial=np.inf)), float(lower.max(initial=-np.inf))
