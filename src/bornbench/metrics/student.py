"""Student's t distribution, for intervals."""

from functools import lru_cache


@lru_cache(maxsize=1024)
def student_quantile(freedom: float, tail: float = 0.025) -> float:
    """The value with this chance above it: by default, the half-width of a 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - tail))
