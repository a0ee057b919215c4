"""Reading a store into a DataFrame beside `mlflow.search_runs`, and the time of a whole report."""

import itertools
import json
import os
import random
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from bornbench.digests import digest
from bornbench.reports import load_runs
from bornbench.tracking import Store, tags
from common import best_times, pin_to_one_core, print_table

GRAPHS = ["chain", "erdos_renyi", "two_clique", "barbell", "barbell_path"]
SAMPLERS = ["amplitude", "gibbs", "block_gibbs", "tuned_block_gibbs", "parallel_tempering"]


def fill(store: Store, count: int) -> None:
    """One sweep of made-up runs, with as many params, metrics and tags as those of sweeps=ess."""
    tracking, rng = store.tracking, random.Random(0)
    experiment = tracking.experiment("mine", Path("mlruns/artifacts/mine").absolute().as_uri())
    common = {tags.SWEEP_TAG: "mine", tags.CODE_TAG: digest(0), tags.OWN_CODE_TAG: "{}"}
    common |= {f"tag{number}": digest(number) for number in range(8)}
    plan = {tags.SWEEP_IDENTITY_TAG: "", tags.PLAN_TAG: json.dumps({"runs": count})}
    names = ["ess", "tau", "ess_per_s", *(f"metric{number}" for number in range(22))]
    parent = tracking.create(experiment, "mine", 0, common | plan)
    for cell in itertools.product(GRAPHS, SAMPLERS, "6789", map(str, range(count // 100))):
        own = {tags.IDENTITY_TAG: digest(cell), tags.PARENT_TAG: parent.id}
        run = tracking.create(experiment, " ".join(cell), 1, common | own)
        params = dict(zip(["graph", "sampler", "n", "seed"], cell, strict=True))
        params |= {f"sampler.key{k}": "1" for k in range(8)}
        points = [(name, 0, rng.lognormvariate(0, 1)) for name in names]
        tracking.log(run, 2, points, {}, "FINISHED", params)


def measure(count: int) -> list[object]:
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # which set_tracking_uri sets
    store = Store()
    fill(store, count)
    import mlflow

    mlflow.set_tracking_uri(store.uri)

    def ours() -> None:
        assert len(load_runs()) == count

    def theirs() -> None:
        assert len(mlflow.search_runs(search_all_experiments=True)) == count + 1  # and the parent

    times = best_times({"ours": ours, "mlflow": theirs}, repeats=1 if count > 1000 else 3)
    before = os.times()
    command = [Path(sys.executable).with_name("bornbench"), "report"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    size = Path("outputs/report/report.html").stat().st_size / 1e6
    return [count, *times.values(), times["mlflow"] / times["ours"], seconds, size]


def main() -> None:
    pin_to_one_core()
    rows = []
    for count in 500, 5000:
        with TemporaryDirectory() as folder, chdir(folder):
            rows.append(measure(count))
    headers = ["runs", "load_runs", "mlflow.search_runs", "ratio", "bornbench report", "page, MB"]
    print_table("CPU seconds to read a store", headers, rows)


if __name__ == "__main__":
    main()
