"""The harness's cost per run against a plain Hydra + MLflow script, on one core.

Both compose the shipped config and log the same params, metrics and resolved config for a job that
does no work. The cost per run is the slope between a short sweep and a long one.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from bornbench.harness.config.catalogue import SHIPPED
from common import best_times, idle_folder, pin_to_one_core, print_table, ratio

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

PLAIN_SCRIPT = f"""
import hydra, mlflow
from omegaconf import OmegaConf

@hydra.main({str(SHIPPED / "conf")!r}, "config", version_base=None)
def main(config):
    params = dict(n=config.n, seed=config.seed)
    for group in "experiment", "graph", "sampler":
        params.update({{f"{{group}}.{{key}}": value for key, value in config[group].items()}})
    with mlflow.start_run():
        mlflow.log_params(params)
        mlflow.log_metrics({{f"metric_{{i}}": float(i) for i in range(20)}})
        mlflow.log_text(OmegaConf.to_yaml(config, resolve=True), "config.yaml")

mlflow.set_tracking_uri("sqlite:///plain.db")
mlflow.set_experiment("plain")
main()
"""

SHORT, LONG = 12, 120


def sweep(folder: Path, command: list[str], runs: int) -> None:
    axes = ["graph=chain,barbell", "sampler=gibbs,inverse_cdf", f"seed=range({runs // 4})"]
    arguments = [*command, "-m", "experiment=idle", "force=true", *axes, "--config-dir", "."]
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)


def main() -> None:
    pin_to_one_core()
    commands = {"bornbench": ["-m", "src.run"], "plain": ["plain.py"]}
    with idle_folder(IDLE_EXPERIMENT, PLAIN_SCRIPT) as folder:
        contenders = {
            f"{who} {runs}": partial(sweep, folder, command, runs)
            for runs in (SHORT, LONG)
            for who, command in commands.items()
        }
        seconds = best_times(contenders, repeats=2, clock=time.perf_counter)
    ours, plain = (
        1000 * (seconds[f"{who} {LONG}"] - seconds[f"{who} {SHORT}"]) / (LONG - SHORT)
        for who in commands
    )
    headers = ["bornbench", "plain Hydra + MLflow", "ratio"]
    print_table("Milliseconds per run", headers, [[ours, plain, ratio(plain / ours, 2)]])


if __name__ == "__main__":
    main()
