"""A field from the shots of one circuit, and from nothing else.

The `peak` rule drops the all-zero outcome, and fits a peak for each cell over one background for
all cells. It then moves each cell towards what its neighbours predict, by the share of the gap that
is shot noise.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornbench.errors import InputError, require_one_of
from bornbench.fields.codec import Codec
from bornbench.fields.peaks import MAX_PEAK_BITS, filled, peak_levels

Rule = Literal["mean", "mode", "peak"]


def require_rule(rule: str, codec: Codec | None = None) -> None:
    """Refuse an unknown rule of decoding, or one that the codec cannot serve."""
    require_one_of(Rule, rule)
    if rule == "peak" and codec and codec.value_bits > MAX_PEAK_BITS:
        raise InputError(
            f"The peak decoder takes up to {MAX_PEAK_BITS} value_bits, not {codec.value_bits}."
        )


def decode(
    counts: ArrayLike, codec: Codec, rule: Rule = "mean", grid: tuple[int, int] | None = None
) -> NDArray[np.float64]:
    """The field, (height, width), that `counts` over the 2^n states stand for.

    `mean` and `mode` take each cell's shots as they are. `peak` discounts their background.
    A cell with no shots borrows those of the nearest cells that have some. With `grid`, only so
    many of the first rows and columns are read.
    """
    require_rule(rule, codec)
    given = np.asarray(counts, np.float64)
    if given.shape != (2**codec.n,) or not (given.min() >= 0 and 0 < given.sum() < np.inf):
        raise InputError(f"Decoding needs 2^{codec.n} counts, none negative and not all 0.")
    height, width = grid or codec.shape
    table = given[codec.state_table()[:height, :width]]
    if not table.any():
        raise InputError("No shot fell on the grid. Take more shots.")
    if rule == "peak":
        if table.ravel()[1:].any():
            table[0, 0, 0] = 0  # all zeros is the outcome when no gate acts
        return codec.value(peak_levels(table))
    table = filled(table)
    levels = np.arange(codec.n_levels)
    mean = table @ levels / table.sum(axis=2)
    if rule == "mean":
        return codec.value(mean)
    # Taking the first of tied levels would pull the whole field down.
    tied = table == table.max(axis=2, keepdims=True)
    return codec.value(np.where(tied, np.abs(levels - mean[..., None]), np.inf).argmin(axis=2))
