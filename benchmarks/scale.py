"""A long sweep's time per run and memory, the time to resume it, and the gain from a second worker.

Everything goes through the real command. Set MLFLOW_TRACKING_URI to measure an empty server.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

from common import best_times, print_table, ratio

COMMAND = [sys.executable, "-m", "src.run"]
SMALL = ["-m", "experiment=exact", "graph=chain", "n=8"]
CPU_BOUND = ["-m", "graph=grid", "n=64", "sampler.draws=2000", "force=true"]
WINDOW = 100


def seconds_of(folder: str, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([*COMMAND, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def end_times(folder: str, since: float) -> np.ndarray:
    """Of the sweep's runs, as MLflow has them."""
    from mlflow import MlflowClient

    client = MlflowClient(
        os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{folder}/mlruns/mlflow.db"
    )
    experiment = client.get_experiment_by_name("exact").experiment_id
    condition = f"params.experiment = 'exact' AND attributes.start_time >= {int(since * 1000)}"
    runs = client.search_runs([experiment], condition, max_results=50_000)
    return np.sort([run.info.end_time / 1000 for run in runs])


def long_sweep(runs: int) -> None:
    arguments = [*SMALL, f"seed=range({runs})"]
    with tempfile.TemporaryDirectory() as folder:
        driver = psutil.Popen([*COMMAND, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
        began, samples = time.time(), []
        while driver.poll() is None:
            cpu = sum(driver.cpu_times()[:2])
            samples.append((time.time(), cpu, driver.memory_info().rss / 2**20))
            time.sleep(0.02)
        assert driver.returncode == 0
        total, resumed = time.time() - began, seconds_of(folder, *arguments)
        ends = end_times(folder, began)
    assert len(ends) == runs
    times, cpu, memory = np.array(samples).T
    rows = []
    # The very first runs also pay for the workers' imports.
    for name, first in ("first", 0), ("second", WINDOW), ("last", runs - WINDOW - 1):
        span = ends[[first, first + WINDOW]]
        per_run = [1000 * np.ptp(each) / WINDOW for each in (span, np.interp(span, times, cpu))]
        rows.append([f"{name} {WINDOW}", *per_run, np.interp(span[1], times, memory)])
    headers = ["runs", "ms per run", "driver's CPU ms per run", "driver's RSS, MiB"]
    print_table(f"A sweep of {runs:,} runs, in {total:.1f} s", headers, rows)
    print(f"\nResuming it when complete: {resumed:.1f} s (target: under 15 s)")


def second_worker(jobs: int, thin: int) -> None:
    arguments = [*CPU_BOUND, f"sampler.thin={thin}"]
    with tempfile.TemporaryDirectory() as folder:
        seconds_of(folder, *arguments)  # compiles
        one, two = (
            seconds_of(folder, *arguments, f"seed=range({jobs})", f"workers={n}") for n in (1, 2)
        )
    headers = ["one worker, s", "two workers, s", "ratio"]
    print_table(f"{jobs} CPU-bound jobs", headers, [[one, two, ratio(one / two, 1.8)]])


def single_run() -> None:
    def in_a_new_folder() -> None:
        with tempfile.TemporaryDirectory() as new:
            seconds_of(new, "force=true")

    with tempfile.TemporaryDirectory() as used:
        contenders = {"new": in_a_new_folder, "used": lambda: seconds_of(used, "force=true")}
        seconds = best_times(contenders, repeats=3, clock=time.perf_counter)
    print_table("Seconds for one Gibbs run", ["new folder", "used folder"], [seconds.values()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5000, help="of the long sweep; 0 skips it")
    parser.add_argument("--jobs", type=int, default=24, help="CPU-bound ones; 0 skips them")
    parser.add_argument("--thin", type=int, default=10_000, help="sets the length of such a job")
    options = parser.parse_args()
    if 0 < options.runs <= 2 * WINDOW:
        parser.error(f"--runs must be above {2 * WINDOW}")
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    single_run()
    if options.runs:
        long_sweep(options.runs)
    if options.jobs:
        second_worker(options.jobs, options.thin)


if __name__ == "__main__":
    main()
