"""Metrics as they are logged."""

import math
from collections.abc import Mapping


def finite_metrics(metrics: Mapping[str, float]) -> dict[str, float]:
    """Those that are finite, as plain floats."""
    return {name: float(value) for name, value in metrics.items() if math.isfinite(value)}
