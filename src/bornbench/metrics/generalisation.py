"""Whether a model makes new strings that obey the data's rule (Gili et al., arXiv:2201.08770)."""

import math

import numpy as np

from bornbench.data.bits import Bits
from bornbench.data.rules import Rule


def generalisation(draws: np.ndarray, seen: Bits, rule: Rule) -> dict[str, float]:
    """Score the draws that are not among the rows that the model was given.

    Args:
        draws: Independent rows of 0/1.
        seen: The training and validation shots.
        rule: Says which strings are valid.

    Returns:
        `validity`, the share of unseen draws that are valid, unless there is no unseen draw, and
        `coverage`, the share of unseen valid strings that were drawn. Each has `_se`, and `_exact`
        for as many draws of an exact sampler. Nothing, if every valid string has been seen.
    """
    seen, drawn = seen.distinct(), Bits.of(draws).distinct()
    unseen = rule.valid_strings - int(rule.obeyed_by(seen.rows).sum())
    if not unseen:
        return {}
    new = ~np.isin(drawn.keys(), seen.keys())
    valid = new & rule.obeyed_by(drawn.rows)
    found = int(valid.sum())
    # The variance of a number of distinct strings is under both of these binomial ones.
    variance = found * min(1 - found / unseen, 1 - found / drawn.total)
    scores = {
        "coverage": found / unseen,
        "coverage_se": math.sqrt(max(variance, 1)) * (1 / unseen),
        "coverage_exact": -math.expm1(drawn.total * math.log1p(-1 / rule.valid_strings)),
    }
    if tries := int(drawn.counts[new].sum()):
        hits = int(drawn.counts[valid].sum())
        smoothed = (hits + 1) / (tries + 2)
        se = math.sqrt(smoothed * (1 - smoothed) / tries)
        scores |= {"validity": hits / tries, "validity_se": se, "validity_exact": 1.0}
    return scores
