"""What the checks share."""

import numpy as np

from bornbench.backends.base import frequencies_of
from bornbench.metrics.faults import surprise


def require(holds: object, rule: str) -> None:
    """Unlike `assert`, this is not skipped under `python -O`."""
    if not holds:
        raise AssertionError(rule)


def require_bits(bits: np.ndarray, shape: tuple[int, ...], source: str) -> None:
    """An array of 0 and 1, as uint8."""
    fits = isinstance(bits, np.ndarray) and (bits.shape, bits.dtype) == (shape, np.uint8)
    require(fits and np.max(bits) <= 1, f"{source} must give a uint8 array {shape} of 0 and 1.")


def require_sample(bits: np.ndarray, table: np.ndarray, source: str) -> None:
    """Independent draws from the table, by Bernstein's bound on each state's frequency."""
    room = surprise(len(table)) / len(bits)
    errors = np.abs(frequencies_of(bits) - table)
    require(
        (errors <= np.sqrt(2 * room * table) + room).all(),
        f"{source} miss their distribution: state {errors.argmax()} is off by {errors.max():.3g}. "
        "Column i is bit i of a state's index.",
    )
    repeats = (bits[1:] == bits[:-1]).all(axis=1).mean()
    require(
        repeats <= table @ table + np.sqrt(2 * room),
        f"{source} are sorted or correlated. They must be independent, in a random order.",
    )
