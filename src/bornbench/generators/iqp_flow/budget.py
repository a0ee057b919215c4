"""The ways in which an IQP flow can spend a budget: on knots in time, or on cells in space."""

from collections.abc import Callable

from bornbench.errors import InputError

Grid = tuple[int, int]

_FEWEST_CELLS = 4  # along an axis, for the decoder to tell a background from the field


def splits(
    budget: int, gaps: int, knots_per_gap: int, shape: Grid, stored: Callable[[int, Grid], int]
) -> list[tuple[int, Grid]]:
    """For several numbers of knots, the finest grid that fits the budget.

    Args:
        budget: The most numbers that may be stored.
        gaps: Between the anchors.
        knots_per_gap: The most to try. With fewer than one, knots skip anchors.
        shape: The finest grid. The others keep its proportions.
        stored: The size of a model with so many knots on a grid.
    """
    longest = max(shape)
    height, width = (
        [max(round(size * side / longest), min(size, _FEWEST_CELLS)) for side in range(longest + 1)]
        for size in shape
    )
    grids = list(zip(height, width, strict=True))[::-1]
    halvings = {gaps >> k for k in range(1, gaps.bit_length())}
    multiples = {gaps * min(k, knots_per_gap) for k in (1, 2, 3, knots_per_gap)}
    found: dict[Grid, int] = {}
    for count in sorted(each + 1 for each in halvings | multiples):
        if grid := next((each for each in grids if stored(count, each) <= budget), None):
            found[grid] = count
    if not found:
        least = stored(2, grids[-1])
        raise InputError(f"The smallest IQP flow stores {least:,} numbers. Raise model.budget.")
    return [(count, grid) for grid, count in found.items()]
