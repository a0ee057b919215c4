"""The difference between two generators on one test set, with its 95% interval."""

import math
from collections.abc import Sequence
from statistics import fmean

from bornbench.block_metrics import TEST_SET, blocks_of
from bornbench.reports.estimates import Estimate, half_width
from bornbench.reports.runs import Run


def paired_gap(pairs: Sequence[tuple[Run, Run]], score: str) -> Estimate | None:
    """The first run's test score less the second's. One pair is enough for an interval.

    The interval is Student's over the differences on blocks of test shots that both runs share.
    A likelihood that is only bracketed widens it by the bracket. Several pairs, such as seeds, add
    the luck of training; they may share test shots, so the blocks' error is not divided among them.

    Args:
        pairs: Runs of `experiment=generative`. A pair with a failed run or a copy is left out, and
            so is one that was not scored on the same blocks.
        score: `log_likelihood_test`, `mmd2_test` or `worst_pattern_error`.

    Returns:
        The mean difference, or None if no pair has one.
    """
    found = [gaps for pair in pairs if (gaps := _block_gaps(*pair, score))]
    if not found:
        return None
    gaps, margins, brackets = zip(*found, strict=True)
    luck = half_width(gaps) if len(gaps) > 1 else 0.0
    centre, margin = fmean(gaps), math.hypot(fmean(margins), luck) + fmean(brackets)
    return Estimate(centre, centre - margin, centre + margin, len(gaps), len(pairs))


def _block_gaps(first: Run, second: Run, score: str) -> tuple[float, float, float] | None:
    """The mean difference, the half-width of its interval, and that of the runs' brackets."""
    same = first.metrics.get(TEST_SET) == second.metrics.get(TEST_SET)
    if score == "mmd2_test":
        same &= len({run.settings(["experiment.bandwidths"]) for run in (first, second)}) == 1
    ours, theirs = blocks_of(first.metrics, score), blocks_of(second.metrics, score)
    if not (same and ours and theirs and first.is_ranked and second.is_ranked):
        return None
    gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
    margin = half_width(gaps)
    if score == "worst_pattern_error" and any(
        run.metrics[score] < run.metrics[f"{score}_floor"] for run in (first, second)
    ):  # the error may truly have the other sign, and then shared noise adds
        margin = max(margin, half_width([a + b for a, b in zip(ours, theirs, strict=True)]))
    brackets = (
        run.metrics[score] - run.metrics.get(f"{score}_lower", run.metrics[score])
        for run in (first, second)
    )
    return fmean(gaps), margin, sum(brackets)
