"""Tell a field's own extremes from spurious values."""

import numpy as np

_TAIL = 0.01
_GAP = 4.0
_ZERO_GAP = 100.0  # zeros are often real: a wall beside a nearly even flow
_FEWEST_CELLS = 16  # that show a field's range


def spurious_cells(frame: np.ndarray) -> np.ndarray:
    """Where one frame, (ny, nx), holds a fill value or leaves its `plausible_range`.

    A fill value is a repeated extreme, on any share of the cells, that is parted from the rest by
    a gap of four times their range. Some value must be finite.
    """
    low, high = plausible_range(frame[None])
    inside = (frame >= low) & (frame <= high)
    ends = [end for end in (low, high) if np.count_nonzero(frame == end) > 1]
    rest = inside & ~np.isin(frame, ends)
    if ends and np.count_nonzero(rest) >= _FEWEST_CELLS:
        low, high = plausible_range(np.where(rest, frame, np.nan)[None])
        for end in ends:
            if max(low - end, end - high) > (_GAP if end else _ZERO_GAP) * (high - low) > 0:
                # The fill may have hidden spikes.
                return (frame == end) | spurious_cells(np.where(frame == end, np.nan, frame))
    return np.isfinite(frame) & ~inside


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
    low, high = values[2 * tail], values[-1 - 2 * tail]
    if 2 * low - high <= values[0] and values[-1] <= 2 * high - low:
        return float(values[0]), float(values[-1])  # the costly medians could only widen the span
    extremes = [
        _median_range(np.where((frame >= values[0]) & (frame <= values[-1]), frame, np.nan))
        for frame in fields
    ]
    extremes.append((low, high))  # medians understate a noisy field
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
