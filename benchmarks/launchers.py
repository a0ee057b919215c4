"""The cost per run on each launcher, against the same launcher under a plain Hydra + MLflow script.

The job does no work, and the cost is the slope between a short sweep and a long one. Ray runs in a
network namespace that has only loopback.
"""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from bornbench.harness.config.catalogue import SHIPPED
from common import idle_folder, print_table, ratio
from harness import IDLE_EXPERIMENT

sys.path.append(str(SHIPPED / "tests"))
from clusters import NoNamespace, loopback_only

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

SHORT = 2
# Runs in the long sweep, ours and the plain one's. Plain submitit starts a Python for each at once.
LONG = {"ray": (502, 102), "submitit_local": (502, 8)}


def seconds(prefix: list[str], folder: Path, plain: bool, launcher: str, runs: int) -> float:
    command = [sys.executable, *(["plain.py"] if plain else ["-m", "src.run"]), "--config-dir", "."]
    command += ["-m", "experiment=idle", "force=true", f"seed=range({runs})"]
    command += [f"hydra/launcher={launcher}"]
    if launcher == "ray":
        command += ["hydra.launcher.ray.init.address=local"]
        command += ["+hydra.launcher.ray.init.include_dashboard=false"]
    store = {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/plain.db"} if plain else {}
    start = time.perf_counter()
    ended = subprocess.run(
        [*prefix, *command], cwd=folder, env=os.environ | store, capture_output=True, text=True
    )
    if ended.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{ended.stderr}")
    return time.perf_counter() - start


def main() -> None:
    if not (find_spec("ray") and find_spec("submitit")):
        print("Skipped: the launchers need `pip install '.[ray,slurm]'`.")
        return
    rows = []
    with idle_folder(IDLE_EXPERIMENT, PLAIN_SCRIPT) as folder, ExitStack() as stack:
        try:
            prefix = stack.enter_context(loopback_only())
        except NoNamespace:
            print("Ray is skipped: it runs only in a network namespace, and none can be made here.")
            prefix = []
            del LONG["ray"]
        for plain in False, True:
            seconds(prefix, folder, plain, "basic", 1)  # makes the store
        for launcher, lengths in LONG.items():
            costs = []
            for plain, long in zip((False, True), lengths, strict=True):
                few, many = (seconds(prefix, folder, plain, launcher, n) for n in (SHORT, long))
                costs.append(1000 * (many - few) / (long - SHORT))
            rows.append([launcher, *costs, ratio(costs[1] / costs[0], 2)])
    headers = ["launcher", "bornbench", "plain Hydra + MLflow", "ratio"]
    print_table("Milliseconds per run", headers, rows)


if __name__ == "__main__":
    main()
