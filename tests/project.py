"""A user's folder, in which tests run the real command."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PROBE = """
import os, signal, time
from dataclasses import dataclass
from pathlib import Path

from bornbench.experiments.result import Result
from bornbench.progress import report
from probe_helper import FACTOR


@dataclass(frozen=True)
class Probe:
    seed: int
    mode: str = "ok"
    files: tuple[Path, ...] = ()

    def run(self):
        if self.mode == "raise":
            raise ZeroDivisionError("on purpose")
        if self.mode == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.mode == "odd_name":
            return Result({"a[0]": 1}, {"b(1)": [2, 3]})
        for step in range(1, 5001):
            report(step, 5000, live=1 / step)
        while self.mode == "wait" and not Path("go").exists():
            report(5000, 5000)
            time.sleep(0.02)
        metrics = {"value": FACTOR * self.seed, "undefined": float("inf")}
        return Result(metrics, {"loss": [3, 2, 1]}, {"note.txt": "hello"})
"""


@dataclass
class Project:
    folder: Path

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)

    def add_probe(self):
        """An experiment of the user's own, which can fail in several ways."""
        self.write("probe.py", PROBE)
        self.write("probe_helper.py", "FACTOR = 2\n")
        self.write("experiment/probe.yaml", "# A probe.\n_target_: probe.Probe\n")
        return ["-m", "--config-dir", ".", "experiment=probe"]

    def start(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "src.run", *arguments],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, status=0, **environment):
        process = self.start(*arguments, **environment)
        output, _ = process.communicate(timeout=240)
        assert process.returncode == status, output
        assert "Traceback" not in output, output
        return output

    @property
    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(f"sqlite:///{self.folder}/mlruns/mlflow.db")

    def runs(self, parents=False):
        """Oldest first."""
        client = self.client
        experiments = [each.experiment_id for each in client.search_experiments()]
        found = client.search_runs(experiments, order_by=["start_time"])
        return [run for run in found if ("bornbench.identity" not in run.data.tags) == parents]

    def wait_for(self, statuses):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            ready = (self.folder / "mlruns" / "mlflow.db").exists()
            if ready and sorted(run.info.status for run in self.runs()) == statuses:
                return
            time.sleep(0.1)
        raise TimeoutError(statuses)
