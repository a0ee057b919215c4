"""Timing that leaves compilation out."""

import copy
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from bornbench.checkpoint import earlier_seconds

T = TypeVar("T")

_REPEAT_SECONDS = 0.05


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The work's value and its seconds, less those Numba spent compiling or loading kernels.

    Training that resumes from a checkpoint also counts the time that it took to get there.
    """
    from numba.core import event

    compiling: list[float] = []
    with event.install_timer("numba:compiler_lock", compiling.append):
        start = time.perf_counter() + earlier_seconds()
        value = work()
        elapsed = time.perf_counter() + earlier_seconds() - start
    return value, elapsed - sum(compiling)


def best_timed(
    work: Callable[[np.random.Generator], T], rng: np.random.Generator, calls: int
) -> tuple[T, float]:
    """As `timed`, but brief work is repeated on the same random numbers and its best time taken.

    One reading of a millisecond says more about the other processes than about the work.
    """
    start = copy.deepcopy(rng)
    value, seconds = timed(partial(work, rng))
    readings = [seconds]
    while len(readings) < calls and sum(readings) + min(readings) < _REPEAT_SECONDS:
        readings.append(timed(partial(work, copy.deepcopy(start)))[1])
    return value, min(readings)
