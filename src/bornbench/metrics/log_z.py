"""An estimate of ln Z, with its error, from independent estimates of Z."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

# Past this spread of ln Z, the mean of Z rests on values too rare to have been seen.
_MAX_SPREAD = 1.0


@dataclass(frozen=True)
class LogZEstimate:
    """What a sampler's `estimate_log_z` returns.

    Args:
        log_z: The estimate. It is NaN where there is none.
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

    @classmethod
    def pooled(
        cls, log_zs: np.ndarray, updates: int, metrics: Mapping[str, float], faults: Sequence[str]
    ) -> "LogZEstimate":
        """From the mean of independent estimates of Z, with the jackknife's error."""
        from scipy.special import stdtrit

        count = len(log_zs)
        log_z = float(np.logaddexp.reduce(log_zs)) - math.log(count)
        if not faults and count < 2:
            faults = ["One run shows no error: raise sampler.chains."]
        if not faults and (spread := np.std(log_zs, ddof=1)) > _MAX_SPREAD:
            faults = [
                f"Independent runs differ by {spread:.2g} in ln Z, which is too much to tell its "
                "error: raise sampler.max_updates."
            ]
        if faults:
            return cls(
                log_z if math.isfinite(log_z) else math.nan, math.nan, updates, metrics, faults
            )
        left_out = np.log1p(-np.exp(log_zs - log_z) / count)
        student = stdtrit(count - 1, 0.975) / 1.96
        return cls(log_z, float(student * left_out.std() * math.sqrt(count - 1)), updates, metrics)
