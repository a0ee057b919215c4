"""Whether rows can still be in the order in which they were drawn."""

import numpy as np

_LEAST_CHANGES = 4
_EXPECTED_RETURNS = 20


def spaced(rows: np.ndarray, most: int) -> np.ndarray:
    """At most this many rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.int64)]


def is_monotone(values: np.ndarray) -> bool:
    """Whether they only rise, or only fall."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    return _one_way(steps[np.abs(steps) > 1e-9 * np.abs(values).max(initial=1)])


def is_sorted(rows: np.ndarray) -> bool:
    """As text or as numbers, from either end of a row."""
    steps = np.diff(rows.astype(np.int32), axis=0)
    steps = steps[steps.any(axis=1)]
    return any(
        _one_way(each[np.arange(len(each)), (each != 0).argmax(axis=1)])
        for each in (steps, steps[:, ::-1])
    )


def is_grouped(rows: np.ndarray) -> bool:
    """Whether no state ever comes back, though many would by chance: counts written out as rows."""
    whole = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    starts = np.r_[True, whole[1:] != whole[:-1]]
    runs = int(starts.sum())
    sample = rows[spaced(np.flatnonzero(starts), 2048)]
    agreement = sum((sample == state).mean(axis=0) ** 2 for state in np.unique(sample))
    if np.prod(agreement) * runs**2 / 2 < _EXPECTED_RETURNS:
        return False
    firsts = whole[starts]
    return all(len(np.unique(part)) == len(part) for part in (firsts[:4096], firsts))


def _one_way(steps: np.ndarray) -> bool:
    return len(steps) >= _LEAST_CHANGES and bool((steps > 0).all() or (steps < 0).all())
