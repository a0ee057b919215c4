"""Which frames of a series are anchors, test times and validation times."""

from typing import NamedTuple

import numpy as np

from bornbench.errors import InputError

PAPER_ANCHORS = 11
USUAL_TEST_TIMES = 200
MIN_FRAMES = 6


class Times(NamedTuple):
    """Three disjoint sets of rising frame numbers."""

    anchors: np.ndarray
    test: np.ndarray
    validation: np.ndarray


def choose_times(
    frames: int,
    anchors: int = PAPER_ANCHORS,
    test_times: int = USUAL_TEST_TIMES,
    held_out_end: float = 0.0,
) -> Times:
    """The scored times are drawn first and with a fixed seed, so that they depend on neither the
    run's seed nor `anchors`. A short series gets fewer of each kind."""
    if frames < MIN_FRAMES:
        raise InputError(f"The series has {frames} frames. Give at least {MIN_FRAMES}.")
    span = frames - round(frames * held_out_end)
    if held_out_end:
        if min(span, frames - span) < 3:
            raise InputError(
                f"held_out_end={held_out_end} splits {frames} frames into {span} and "
                f"{frames - span}. Leave at least 3 on each side."
            )
        candidates = np.arange(span, frames)
        most = 2 * len(candidates) // 3
    else:
        everything = np.arange(frames)
        reserved = _spread(everything, min(PAPER_ANCHORS, frames // 2), frames)
        candidates = np.setdiff1d(everything, reserved)
        most = frames // 3
    tests = min(test_times, most)
    test_pool, validation_pool = _pools(candidates, most)
    test, validation = np.sort(test_pool[:tests]), np.sort(validation_pool[: tests // 2])
    free = np.setdiff1d(np.arange(span), np.r_[test, validation])
    return Times(_spread(free, min(anchors, len(free)), span), test, validation)


def _pools(candidates: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """`most` frames for testing and the others for validation, each in the order of use. They are
    fixed, so that tuning with one `test_times` never sees the test frames of another."""
    # NumPy promises that RandomState's numbers never change.
    order = np.random.RandomState(0).permutation(candidates)
    usual = min(USUAL_TEST_TIMES, most)
    test, validation, more_test, more_validation = np.split(
        order, [usual, usual + usual // 2, most + usual // 2]
    )
    return np.r_[test, more_test], np.r_[validation, more_validation]


def _spread(free: np.ndarray, count: int, span: int) -> np.ndarray:
    """The `count` free frames nearest to even steps. 11 of 1,000 are 0, 99, 199, ..., 999."""
    ideal = np.maximum(np.round(np.linspace(0, span, count)) - 1, 0)
    nearest = np.round(np.interp(ideal, free, np.arange(len(free)))).astype(int)
    # Where two steps share a frame, the later ones move up.
    rank = np.arange(count)
    return free[np.minimum(np.maximum.accumulate(nearest - rank), len(free) - count) + rank]
