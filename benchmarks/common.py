"""What the benchmarks share: one core, interleaved timing and a table of ratios."""

import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tabulate import tabulate

THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def pin_to_one_core() -> None:
    """Keep this process and its children on one core, with one thread per library.

    It may be called after importing NumPy, but must come before importing JAX or PyTorch.
    """
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(THREAD_SETTINGS, "1"))
    threadpool_limits(1)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def best_times(
    contenders: Mapping[str, Callable[[], object]],
    repeats: int = 5,
    clock: Callable[[], float] = time.process_time,
) -> dict[str, float]:
    """The least seconds that each call took, after one untimed call to compile it.

    The contenders take turns, so a busy spell slows them all. The default clock counts this
    process's CPU time; pass `time.perf_counter` to time child processes or waiting.
    """
    for call in contenders.values():
        call()
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(repeats):
        for name, call in contenders.items():
            start = clock()
            call()
            best[name] = min(best[name], clock() - start)
    return best


@contextmanager
def idle_folder(experiment: str, plain_script: str) -> Iterator[Path]:
    """A new folder with a local store, `experiment=idle`, and the peer's script as plain.py."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "experiment").mkdir()
        (folder / "experiment" / "idle.yaml").write_text("_target_: idle.Idle\n")
        (folder / "idle.py").write_text(experiment)
        (folder / "plain.py").write_text(plain_script)
        yield folder


def files_of_bits() -> list[Path]:
    """Those named on the command line, or else three under BORNBENCH_PUBLIC_DATA."""
    if not (paths := sys.argv[1:]) and (public := os.environ.get("BORNBENCH_PUBLIC_DATA")):
        paths = [f"{public}/bits/{name}.train.data" for name in ("nltcs", "baudio", "dna")]
    if not paths:
        print("Nothing is measured: name files of bitstrings, or set BORNBENCH_PUBLIC_DATA.")
    return list(map(Path, paths))


def ratio(value: float, target: float) -> str:
    """A speed-up as a table cell, marked where it misses its target."""
    return f"{value:,.1f}x" + ("" if value >= target else f" (under {target:g}x)")


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    table = tabulate(list(rows), headers, tablefmt="github", floatfmt=".3g", intfmt=",")
    print(f"\n{title}\n\n{table}", flush=True)
