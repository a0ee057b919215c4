"""How a run logs its test scores block by block, so that reports can pair two runs.

They are metrics, such as `blocks/mmd2_test/07`, since those reach every reader of a run, and
outlast a store's move, which artifacts may not.
"""

from collections.abc import Iterable, Mapping

_PREFIX = "blocks/"
TEST_SET = f"{_PREFIX}test_set"  # equal in two runs only if their blocks hold the same shots


def as_metrics(scores: Mapping[str, Iterable[float]], test_set: int) -> dict[str, float]:
    """The metrics for each score's blocks."""
    return {TEST_SET: test_set} | {
        f"{_PREFIX}{name}/{place:02d}": float(value)
        for name, values in scores.items()
        for place, value in enumerate(values)
    }


def blocks_of(metrics: Mapping[str, float], score: str) -> list[float]:
    """Empty if the run logged none for this score."""
    return [metrics[key] for key in sorted(metrics) if key.startswith(f"{_PREFIX}{score}/")]


def without_blocks(metrics: Mapping[str, float]) -> Mapping[str, float]:
    """The metrics that people read."""
    if TEST_SET not in metrics:
        return metrics
    return {key: value for key, value in metrics.items() if not key.startswith(_PREFIX)}
