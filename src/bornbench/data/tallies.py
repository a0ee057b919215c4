"""Whether a column of whole numbers says how often each row was seen.

It may as well hold scores, classes or identifiers. Read as counts, those make noise look
structured, so it takes evidence to call them a tally.
"""

import numpy as np

from bornbench.data.bits import Bits

TELLING_ROWS = 20


def is_tally(numbers: np.ndarray, rows: np.ndarray, beside_strings: bool) -> bool:
    """For positive whole numbers with no telling name."""
    levels, times = np.unique(numbers, return_counts=True)
    if beside_strings and levels[-1] == 1:
        return True
    bits = Bits.counted(rows)
    if bits.has_repeats():
        return False
    tiny = len(rows) < TELLING_ROWS
    if beside_strings and tiny:
        return True
    gapless = levels[-1] - levels[0] < 2 * len(levels)
    like_classes = gapless and levels[0] <= 2
    if not beside_strings and (like_classes or (levels > 1).sum() < 2):  # or ones with a slip
        return False
    if levels[0] == 1 and times[0] > times[1:].max(initial=0):
        # A tally thins out to a row or two, where a class has many members.
        return bool(times[-1] <= 2) or _repeats_by_chance(bits, numbers)
    like_identifiers = len(levels) == len(rows) and (gapless or (np.diff(numbers) > 0).all())
    if like_identifiers or 4 * len(rows) < 2**bits.n:
        return False
    thin_tail = 3 * times[-1] <= times.max()
    return tiny or (len(levels) > 3 and bool(thin_tail or not like_classes))


def is_serial(numbers: np.ndarray) -> bool:
    """Whether they number the rows or repeat one setting, as `shots` may."""
    steps = np.diff(numbers)
    return len(numbers) > 3 and bool((steps == 1).all() or (not steps.any() and numbers[0] != 1))


def _repeats_by_chance(bits: Bits, counts: np.ndarray) -> bool:
    """Whether independent bits with these means would give about as many equal pairs of shots."""
    expected = np.prod(bits.means**2 + (1 - bits.means) ** 2) * counts.sum() ** 2 / 2
    return bool((counts * (counts - 1)).sum() / 2 <= 3 + 4 * expected)
