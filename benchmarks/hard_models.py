"""`adaptive_tempering` with its defaults on twelve hard models: whole commands, on one core.

`python benchmarks/hard_models.py [name ...]` runs the named models alone. Those in public files
need BORNBENCH_PUBLIC_DATA. Kernels compile on first use, so run the tests first.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import pin_to_one_core, print_table

MAX_SECONDS, LEAST_ESS = 60, 200

_FILE = "graph=file graph.path={data}/"
# A run on a public file must be verified; on the others it must converge.
MODELS = {
    **{
        name: f"{_FILE}uai/{name}.uai"
        for name in ("Grids_12", "Segmentation_11", "CSP_12", "Promedus_24", "Pedigree_11")
    },
    "chimera128": f"{_FILE}ising/chimera128_001.txt graph.vartype=spin graph.beta=3",
    "G11": f"{_FILE}ising/G11.txt graph.beta=2",
    "sk": "graph=sk n=256",
    "ea2d": "graph=ea2d n=256",
    "ea3d": "graph=ea3d n=216",
    "ferromagnet": "graph=ferromagnet n=4096",
    "potts": "graph=potts n=1024 graph.q=3",
}


def run(overrides: list[str]) -> tuple[float, dict[str, float]]:
    """The CPU seconds of one command in an empty folder, and the metrics that it stored."""
    from mlflow import MlflowClient

    command = [sys.executable, "-m", "src.run", "experiment=ess", "sampler=adaptive_tempering"]
    with tempfile.TemporaryDirectory() as folder:
        before = os.times()
        subprocess.run([*command, *overrides], cwd=folder, stdout=subprocess.DEVNULL, check=True)
        after = os.times()
        client = MlflowClient(f"sqlite:///{folder}/mlruns/mlflow.db")
        (stored,) = client.search_runs([each.experiment_id for each in client.search_experiments()])
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system, stored.data.metrics


def measure(name: str, data: Path) -> list[object]:
    seconds, metrics = run([word.format(data=data) for word in MODELS[name].split()])
    ess, converged, verified = (metrics.get(k, 0) for k in ("ess_worst", "converged", "verified"))
    passed = verified if "{data}" in MODELS[name] else converged
    met = passed and ess >= LEAST_ESS and seconds < MAX_SECONDS
    moves = ", ".join(sorted(k.removeprefix("move_") for k in metrics if k.startswith("move_")))
    counts = map(int, (ess, converged, verified, metrics["rungs"]))
    return [name, seconds, *counts, moves, "met" if met else "missed"]


def main(names: list[str]) -> None:
    if unknown := set(names) - MODELS.keys():
        raise SystemExit(f"There is no model {min(unknown)}. Choose from {', '.join(MODELS)}.")
    pin_to_one_core()
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    data, rows = os.environ.get("BORNBENCH_PUBLIC_DATA"), []
    for name in names or MODELS:
        if "{data}" in MODELS[name] and not data:
            print(f"Left out {name}: set BORNBENCH_PUBLIC_DATA.")
        else:
            rows.append(measure(name, Path(data or "").resolve()))
    headers = ["model", "seconds", "ess_worst", "converged", "verified", "rungs", "moves", "target"]
    print_table(f"A worst ESS of {LEAST_ESS} in under {MAX_SECONDS} s of CPU", headers, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
