"""A search's cost against a plain Optuna + MLflow script, on one core.

Both run TPE over five keys of a job that does no work, keep the study in a journal, and log the
same params, metrics and config under one parent. Only bornbench also runs the winner and draws
plots. The cost per trial is the slope between a short study and a long one.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from common import best_times, idle_folder, pin_to_one_core, print_table, ratio

IDLE_EXPERIMENT = """
from dataclasses import dataclass
from bornbench.experiments.result import Result

def scores(*point):
    return {f"metric_{i}": sum((x - i) ** 2 for x in point) for i in range(20)}

@dataclass(frozen=True)
class Idle:
    a: float = 9
    b: float = 9
    c: float = 9
    d: float = 9
    e: float = 9

    def run(self):
        return Result(scores(self.a, self.b, self.c, self.d, self.e))
"""

PLAIN_SCRIPT = """
import sys, mlflow, optuna, yaml
from optuna.storages.journal import JournalFileBackend, JournalStorage
from idle import scores

def objective(trial):
    params = {key: trial.suggest_float(key, -1, 1) for key in "abcde"}
    with mlflow.start_run(nested=True):
        mlflow.log_params(params)
        metrics = scores(*params.values())
        mlflow.log_metrics(metrics)
        mlflow.log_text(yaml.safe_dump(params), "config.yaml")
    return metrics["metric_0"]

mlflow.set_tracking_uri("sqlite:///plain.db")
mlflow.set_experiment("plain")
storage = JournalStorage(JournalFileBackend("plain.journal"))
study = optuna.create_study(storage=storage, sampler=optuna.samplers.TPESampler(seed=0))
with mlflow.start_run():
    study.optimize(objective, int(sys.argv[1]))
    mlflow.log_params(study.best_params)
"""

SHORT, LONG = 20, 200


def ours(folder: Path, trials: int) -> None:
    space = [f"experiment.{key}=interval(-1,1)" for key in "abcde"]
    search = ["search.minimize=metric_0", f"search.trials={trials}", "force=true"]
    run(folder, "-m", "src.run", "--config-dir", ".", "experiment=idle", *space, *search)


def plain(folder: Path, trials: int) -> None:
    (folder / "plain.journal").unlink(missing_ok=True)
    run(folder, "plain.py", str(trials))


def run(folder: Path, *arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)


def main() -> None:
    pin_to_one_core()
    with idle_folder(IDLE_EXPERIMENT, PLAIN_SCRIPT) as folder:
        contenders = {
            f"{who.__name__} {trials}": partial(who, folder, trials)
            for trials in (SHORT, LONG)
            for who in (ours, plain)
        }
        seconds = best_times(contenders, repeats=2, clock=time.perf_counter)
    both = "ours", "plain"
    times = {
        f"seconds for {trials} trials": [seconds[f"{who} {trials}"] for who in both]
        for trials in (SHORT, LONG)
    }
    times["milliseconds per trial"] = [
        1000 * (long - short) / (LONG - SHORT) for short, long in zip(*times.values(), strict=True)
    ]
    rows = [[name, a, b, ratio(b / a, 2)] for name, (a, b) in times.items()]
    print_table("A search", ["", "bornbench", "plain Optuna + MLflow", "ratio"], rows)


if __name__ == "__main__":
    main()
