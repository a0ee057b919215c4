"""An estimate of ln Z, its error, and the checks that it faces whatever sampler made it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bornbench.metrics.student import student_quantile
from bornbench.mrf.model import MRF

_MAX_ERRORS = 5
_ROUNDING = 1e-6  # of ln Z, since vector kernels work in float32
_LEAST_PLANTED_SHARE = 0.01


@dataclass(frozen=True)
class LogZEstimate:
    """What a sampler's `estimate_log_z` returns.

    Args:
        log_z: The estimate.
        se: Its standard error, widened by Student's t so that 1.96 of them make a 95% interval.
            It is NaN where there are `faults`.
        updates: The variables redrawn, pilots included.
        metrics: The sampler's own figures.
        faults: Why it cannot be trusted, as sentences.
    """

    log_z: float
    se: float
    updates: int
    metrics: Mapping[str, float] = field(default_factory=dict)
    faults: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.faults:
            object.__setattr__(self, "se", math.nan)

    @property
    def tolerance(self) -> float:
        """The most that chance and rounding can explain."""
        return _MAX_ERRORS * self.se + _ROUNDING * (1 + abs(self.log_z))


def standard_error(values: np.ndarray) -> float:
    """Of the mean of independent values, widened so that 1.96 of them make Student's interval."""
    student = student_quantile(values.size - 1) / 1.96
    return float(student * values.std(ddof=1) / math.sqrt(values.size))


def planted_share(model: MRF, states: np.ndarray) -> float:
    """The share of these states that are among the model's planted ones."""
    if model.planted is None:
        return 0.0
    return float(sum((states == planted).all(axis=-1).mean() for planted in model.planted))


def missed_planted(model: MRF, log_z: float, se: float, seen: float) -> Iterator[str]:
    """The planted states weigh enough to move the estimate, but were `seen` too seldom."""
    if model.planted is None:
        return
    log_share = np.logaddexp.reduce(model.log_weight(model.planted)) - log_z
    if log_share > math.log(max(2 * se, 4 * seen, _LEAST_PLANTED_SHARE)):
        yield (
            f"The run missed the planted states: their log weight is {log_share + log_z:.2f}, "
            f"and they are {100 * seen:.2g}% of its draws."
        )
