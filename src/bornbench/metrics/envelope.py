"""The convex hull of points on the correlation map, kept as metrics so that any report has it."""

from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np


def envelope_of(points: np.ndarray) -> dict[str, float]:
    """From rows of (QCLI, CCI): `envelope_k_qcli` and `envelope_k_cci` for each corner k."""
    from scipy.spatial import ConvexHull

    corners = points[ConvexHull(points, qhull_options="QJ").vertices]  # QJ allows a flat hull
    return {
        f"envelope_{k}_{name}": value
        for k, corner in enumerate(corners.tolist())
        for name, value in zip(("qcli", "cci"), corner, strict=True)
    }


def outline(metrics: Mapping[str, float]) -> np.ndarray:
    """The corners, anticlockwise, with the first repeated at the end."""
    corners = takewhile(lambda k: f"envelope_{k}_qcli" in metrics, count())
    rows = [(metrics[f"envelope_{k}_qcli"], metrics[f"envelope_{k}_cci"]) for k in corners]
    return np.array(rows + rows[:1])


def encloses(metrics: Mapping[str, float], qcli: float, cci: float) -> bool:
    """Whether the point lies strictly inside."""
    corners = outline(metrics)
    sides, towards = np.diff(corners, axis=0), (qcli, cci) - corners[:-1]
    return bool((sides[:, 0] * towards[:, 1] > sides[:, 1] * towards[:, 0]).all())
