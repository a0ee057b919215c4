"""Timing that leaves out compilation, and the turns of other programs."""

import copy
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from bornbench.checkpoint import earlier_seconds

T = TypeVar("T")

_REPEAT_SECONDS = 0.05
_SCHEDULER = Path("/proc/thread-self/schedstat")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The work's value and its seconds, less those of compiling kernels and of queueing for a core.

    CPU time would not do: it misses a wait for a GPU, a server or another program's answer.
    Training that resumes from a checkpoint also counts the time that it took to get there.
    """
    from numba.core import event

    compiling: list[float] = []
    with event.install_timer("numba:compiler_lock", compiling.append):
        before, busy, queued, start = _now(), time.process_time(), _queued_seconds(), _now()
        value = work()
        end, queued, after = _now(), _queued_seconds() - queued, _now()
        busy = time.process_time() - busy
    # Queueing behind the work's own threads is its cost: all cores could not have been quicker.
    alone = max(after - before - queued, busy / _cores())
    # Each is an upper bound. Compiling may queue too, so taking off both could be too much.
    return value, min(end - start - sum(compiling), alone)


def _now() -> float:
    return time.perf_counter() + earlier_seconds()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _queued_seconds() -> float:
    """How long this thread has been ready to run and had no core. Only Linux tells."""
    return int(_SCHEDULER.read_text().split()[1]) / 1e9 if _SCHEDULER.exists() else 0.0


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
