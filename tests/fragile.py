"""An experiment that goes wrong on request, and what must hold of a store afterwards."""

import os
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

EXPERIMENT = """
import ctypes, os, signal, subprocess, sys, time
from dataclasses import dataclass
from pathlib import Path

from bornbench.checkpoint import Checkpoint
from bornbench.experiments.result import Result
from bornbench.progress import report


def note(file, text):
    with open(file, "a") as lines:
        lines.write(f"{text}\\n")


@dataclass(frozen=True)
class Fragile:
    seed: int
    mode: str = "ok"
    size: int = 1000
    rate: float = 1.0
    files: tuple[Path, ...] = ()

    def run(self):
        note("started.txt", f"{self.mode} {os.getpid()}")
        checkpoint = Checkpoint("stage")
        resumed = checkpoint.load() is not None
        if self.mode == "hang" and not resumed:
            checkpoint.save(step=1)
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"],
                                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            note("child.txt", child.pid)
        while self.mode in ("hang", "freeze") and not resumed:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            ctypes.PyDLL(None).sleep(300)  # holds the interpreter's lock
        if self.mode == "memory":
            bytearray(2**60)
        if self.mode == "checkpoint":
            checkpoint.save(weights=bytearray(self.size))
        while self.mode == "wait" and not Path("go").exists():
            time.sleep(0.02)
        for step in range(1, 11):
            report(step, 10, live=self.rate / step)
            time.sleep(0.01 * (self.mode == "slow"))
        note("computed.txt", f"{self.mode} {self.seed} {self.rate}")
        metrics = {"value": self.seed, "resumed": resumed, "validation_loss": self.rate}
        return Result(metrics, {"loss": [3, 2, 1]}, {"data.bin": bytes(self.size)})


if os.environ.get("MISHAP"):
    import mishap
"""

# Runs in the driver. MISHAP is "<what> <n>": it strikes at the nth edge of a write to the store.
MISHAP = """
import itertools, os, signal
from bornbench.tracking.client import Tracking

what, when = os.environ["MISHAP"].split()
edges = itertools.count(1)

def strike():
    if what == "lose":
        import requests
        raise requests.ConnectionError("The answer was lost.")
    os.kill(os.getpid(), signal.Signals[what])

def edge(name):
    if when == name or when == str(next(edges)):
        strike()

def watched(call):
    def method(self, *arguments, **named):
        closing = call.__name__ == "upload" and "bornbench.identity" not in arguments[0].tags
        edge("close" if closing else "")
        result = call(self, *arguments, **named)
        edge("")
        return result
    return method

def every_other(call):
    turns = itertools.cycle([True, False])
    def method(self, *arguments, **named):
        result = call(self, *arguments, **named)
        if call.__name__ == "create" or next(turns):
            strike()
        return result
    return method

for name in "create", "log", "upload", "set_status":
    if what != "lose":
        setattr(Tracking, name, watched(getattr(Tracking, name)))
    elif name != "upload":
        setattr(Tracking, name, every_other(getattr(Tracking, name)))
"""


def add_fragile(project):
    project.write("fragile_job.py", EXPERIMENT)
    project.write("mishap.py", MISHAP)
    project.write("experiment/fragile.yaml", "_target_: fragile_job.Fragile\n")
    return ["-m", "--config-dir", ".", "experiment=fragile", "workers=2"]


def lines(project, name):
    file = project.folder / name
    return file.read_text().splitlines() if file.exists() else []


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    return True


def kill(process, group=True):
    """Returns once the workers have gone too."""
    with suppress(ProcessLookupError):
        (os.killpg if group else os.kill)(process.pid, signal.SIGKILL)
    return ending(process)


def ending(process):
    output = process.communicate(timeout=180)[0]
    assert "Traceback" not in output, output
    return output


def all_runs(client):
    experiments = [each.experiment_id for each in client.search_experiments()]
    return client.search_runs(experiments, order_by=["start_time"])


def statuses(client):
    return Counter(run.info.status for run in all_runs(client))


def local_artifact(run, name):
    from mlflow.utils.file_utils import local_file_uri_to_path

    return Path(local_file_uri_to_path(run.info.artifact_uri)) / name


def assert_whole(client, cells, artifact=local_artifact, parents=1):
    """Each cell has one finished run with all its parts, and nothing is left RUNNING."""
    runs = all_runs(client)
    assert "RUNNING" not in {run.info.status for run in runs}
    finished = [run for run in runs if run.info.status == "FINISHED"]
    jobs = [run for run in finished if "bornbench.identity" in run.data.tags]
    assert len(jobs) == len({run.data.tags["bornbench.identity"] for run in jobs}) == cells
    for run in jobs:
        assert run.data.metrics["value"] == int(run.data.params["seed"])
        assert artifact(run, "data.bin").stat().st_size == int(run.data.params["experiment.size"])
        assert {file.name for file in artifact(run, "").iterdir()} == {"config.yaml", "data.bin"}
        for curve, steps in ("live", range(1, 11)), ("loss", range(3)):
            history = client.get_metric_history(run.info.run_id, curve)
            assert sorted(point.step for point in history) == list(steps)
    heads = [run for run in runs if "bornbench.sweep_identity" in run.data.tags]
    assert [run.info.status for run in heads] == ["FINISHED"] * parents
    for run in heads:
        assert artifact(run, "summary.txt").read_text()
