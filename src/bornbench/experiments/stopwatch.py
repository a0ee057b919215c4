"""Timing that leaves compilation out."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The work's value and its seconds, less those Numba spent compiling or loading kernels."""
    from numba.core import event

    compiling: list[float] = []
    with event.install_timer("numba:compiler_lock", compiling.append):
        start = time.perf_counter()
        value = work()
        elapsed = time.perf_counter() - start
    return value, elapsed - sum(compiling)
