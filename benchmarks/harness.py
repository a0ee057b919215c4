"""What one more run of a sweep costs, beside what MLflow's bare client takes to store that run.

The job does no work. The bare client stores copies of the run that bornbench made, with the same
tags, params, metrics and files, in the fewest calls: create, one batch, the files, and the status.
bornbench also plans the job, claims it, runs it in a worker and reports it. The cost of a run is
the slope between a short sweep and a long one, each in a new store and on one core.
"""

import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from common import best_times, idle_folder, pin_to_one_core, print_table

IDLE_EXPERIMENT = """
from dataclasses import dataclass
from bornbench.experiments.result import Result

@dataclass(frozen=True)
class Idle:
    graph: object
    sampler: object
    seed: int

    def run(self):
        return Result({f"metric_{i}": float(i) for i in range(20)})
"""

BARE_CLIENT = """
import gc, sys
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

client = MlflowClient("sqlite:///mlruns/mlflow.db")
gc.freeze()  # as bornbench does
(model,) = client.search_runs(["1"], "params.seed = '0'", max_results=1)
config = client.download_artifacts(model.info.run_id, "config.yaml", ".")
for _ in range(int(sys.argv[1])):
    run = client.create_run("1", tags=model.data.tags).info.run_id
    metrics = [Metric(key, value, 0, 0) for key, value in model.data.metrics.items()]
    client.log_batch(run, metrics, [Param(*pair) for pair in model.data.params.items()])
    client.log_artifact(run, config)
    client.set_terminated(run)
"""

SHORT, LONG = 12, 300
TARGET = 1.3


def sweep(folder: Path, runs: int) -> None:
    shutil.rmtree(folder / "mlruns", ignore_errors=True)
    axes = ["graph=chain,barbell", "sampler=gibbs,inverse_cdf", f"seed=range({runs // 4})"]
    python(folder, "-m", "src.run", "-m", "experiment=idle", *axes, "--config-dir", ".")


def python(folder: Path, *arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)


def children_cpu() -> float:
    return sum(os.times()[2:4])


def main() -> None:
    """`--cpu` counts CPU time, which leaves out the waits for the disk but bears a busy machine."""
    pin_to_one_core()
    clock = children_cpu if "--cpu" in sys.argv else time.perf_counter
    with idle_folder(IDLE_EXPERIMENT, BARE_CLIENT) as folder:
        contenders = {
            f"ours {LONG}": partial(sweep, folder, LONG),
            f"ours {SHORT}": partial(sweep, folder, SHORT),  # leaves a small store for the client
            **{f"bare {n}": partial(python, folder, "plain.py", str(n)) for n in (SHORT, LONG)},
        }
        seconds = best_times(contenders, repeats=2, clock=clock)
    ours, bare = (
        1000 * (seconds[f"{who} {LONG}"] - seconds[f"{who} {SHORT}"]) / (LONG - SHORT)
        for who in ("ours", "bare")
    )
    cost = f"{ours / bare:.2f}" + ("" if ours <= TARGET * bare else f" (over {TARGET})")
    headers = ["bornbench", "MLflow's client", "times the cost"]
    print_table("Milliseconds per run", headers, [[ours, bare, cost]])


if __name__ == "__main__":
    main()
