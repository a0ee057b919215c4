import hashlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bornbench.experiments.stopwatch import timed


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


@pytest.mark.skipif(not Path("/proc/thread-self/schedstat").exists(), reason="needs Linux")
def test_other_programs_on_the_same_core_are_not_charged_to_the_work():
    timed(lambda: None)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(4)]
    try:
        start = time.perf_counter()
        _, seconds = timed(lambda: spin(0.1))
        wall = time.perf_counter() - start
    finally:
        os.sched_setaffinity(0, allowed)
        for each in others:
            each.kill()
            each.wait()
    assert 0.099 < seconds < wall / 2


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_the_works_own_threads_on_the_same_core_are_charged():
    def share():
        start = time.thread_time()
        hashlib.pbkdf2_hmac("sha256", b"a", b"b", 100_000)  # without the interpreter's lock
        return time.thread_time() - start

    def work():
        with ThreadPoolExecutor(3) as pool:
            others = [pool.submit(share) for _ in range(3)]
            return share() + sum(each.result() for each in others)

    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        spent, seconds = timed(work)
    finally:
        os.sched_setaffinity(0, allowed)
    assert seconds > 0.95 * spent


def test_waiting_for_an_answer_is_charged():
    assert timed(lambda: time.sleep(0.05))[1] > 0.049
