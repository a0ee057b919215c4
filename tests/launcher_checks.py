"""What must hold on every launcher. A test class inherits these, and has a fixture `site`."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
import pytest

from clusters import wait_until
from project import Project

EXPERIMENT = """
import os, signal, time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bornbench.checkpoint import Checkpoint
from bornbench.experiments.result import Result
from bornbench.progress import report
from bornbench.spending import Budget
from remote_helper import FACTOR


@dataclass(frozen=True)
class Remote:
    seed: int
    board: str = ""  # where jobs and the test leave each other signs
    mode: str = "ok"
    x: float = 0.0
    frames: Path | None = None

    def input_files(self):
        return sorted(self.frames.expanduser().iterdir())[1::2] if self.frames else []

    def run(self):
        board, node = Path(self.board), os.environ.get("NODE", "")
        if self.mode == "raise":
            raise ZeroDivisionError("on purpose")
        if self.mode in ("die", "lose_worker"):
            os.kill(os.getpid() if self.mode == "die" else os.getppid(), signal.SIGKILL)
        if self.mode in ("hang", "lose_worker"):
            time.sleep(600)
        if self.mode == "pay":
            os.cpu_count = lambda: 999  # as another machine might have
            budget = Budget(1.0)
            assert budget.reserve(0.4) <= 1, "over the cap"
            budget.spend(0.4)
        resumed = bool(Checkpoint("stage").load())
        if self.mode == "wait":
            Checkpoint("stage").save(step=np.ones(1))
            (board / f"{self.seed}.{node}.{os.getpid()}").touch()
            while not (board / "go").exists():
                time.sleep(0.02)
        for step in range(1, 21):
            report(step, 20, loss=(self.x - 0.3) ** 2 + 1 / step)
        metrics = {
            "score": FACTOR * self.seed + (self.x - 0.3) ** 2,
            "resumed": resumed,
            "threads": int(os.environ["OMP_NUM_THREADS"]),
            "sum": sum(int(file.read_text()) for file in self.input_files()),
            "knows_mlflow": "MLFLOW_TRACKING_PASSWORD" in os.environ,
        }
        big = np.random.default_rng(0).bytes(2**24 + 5) if self.mode == "big" else b""
        return Result(metrics, {"fall": [3, 2, 1]}, {"big.bin": big})
"""
MODEL = "MARKOV\n2\n2 2\n1\n2 0 1\n4\n1 2 3 4\n"
SECRETS = {"BLUEQUBIT_API_TOKEN": "tok-5f3a9c1e", "MLFLOW_TRACKING_PASSWORD": "pw-7d2b8e4f"}


@dataclass
class Site(Project):
    """A user's folder whose commands go to a launcher."""

    board: Path
    launcher: list = field(default_factory=list)
    prefix: list = field(default_factory=list)
    environment: dict = field(default_factory=dict)
    logs: list = field(default_factory=list)  # folders in which the launcher keeps its own
    processes: list = field(default_factory=list)
    program: tuple = ("-m", "src.run", "-m")

    def __enter__(self):
        self.folder.mkdir(parents=True)
        self.board.mkdir(exist_ok=True)
        self.write("remote.py", EXPERIMENT)
        self.write("remote_helper.py", "FACTOR = 2\n")
        self.write("experiment/remote.yaml", f"_target_: remote.Remote\nboard: {self.board}\n")
        return self

    def __exit__(self, *_):
        (self.board / "go").touch()
        for process in self.processes:
            process.terminate()
            process.wait()

    def start(self, *arguments, **environment):
        command = [sys.executable, *self.program, "--config-dir", "."]
        process = subprocess.Popen(
            [*self.prefix, *command, *self.launcher, *arguments],
            cwd=self.folder,
            env=os.environ | self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.processes.append(process)
        return process

    def local_twin(self):
        return Site(self.folder.with_name("local"), self.board)

    def waiting(self, count):
        """(seed, node, process id) of the jobs that wait for `go`, once there are so many."""
        driver = self.processes[-1]
        ready = lambda: len(list(self.board.glob("*.*.*"))) >= count  # noqa: E731
        wait_until(lambda: ready() or driver.poll() is not None, 240)
        assert ready(), driver.communicate()[0]
        signs = [file.name.split(".") for file in self.board.glob("*.*.*")]
        return sorted((int(seed), node, int(pid)) for seed, node, pid in signs)

    def results(self):
        """All that was stored of each run, but for timings."""
        found, client = {}, self.client
        for run in self.runs():
            curves = {
                name: [(m.step, m.value) for m in client.get_metric_history(run.info.run_id, name)]
                for name in run.data.metrics
                if not re.search("_per_s|seconds", name)
            }
            files = sorted(file.path for file in client.list_artifacts(run.info.run_id))
            found[run.data.tags["bornbench.identity"]] = run.info.status, curves, files
        return found

    def artifact(self, run, name):
        return Path(self.client.download_artifacts(run.info.run_id, name, str(self.board)))

    def by(self, key):
        return {run.data.params[key]: run for run in self.runs()}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_no_secrets(*folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    assert files
    for file in files:
        with suppress(FileNotFoundError):
            assert not any(each.encode() in file.read_bytes() for each in SECRETS.values()), file


def other_numpy(folder):
    """On the PYTHONPATH, this makes a worker report another version of NumPy."""
    (folder / "numpy-1.0.dist-info").mkdir(parents=True)
    (folder / "numpy-1.0.dist-info" / "METADATA").write_text("Name: numpy\nVersion: 1.0\n")
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


@pytest.mark.system
class SameAsLocal:
    def test_a_sweep_gives_the_results_of_a_local_one(self, site):
        command = "graph=chain,file", "graph.path=model.uai", "n=6", "sampler=gibbs,inverse_cdf"
        with site.local_twin() as local:
            for each in site, local:
                each.write("model.uai", MODEL)
                each.write("model.uai.evid", "1 0 1\n")
                assert "4 finished" in each.run(*command, "sampler.draws=200", "workers=2")
            assert site.results() == local.results()
            assert all("draws.npz" in files for _, _, files in site.results().values())

    def test_a_comparison_with_a_users_circuit_ends_in_a_verdict(self, site):
        site.program = "-c", "from bornbench.harness.cli import main; exit(main())", "compare"
        site.write("pair.uai", "MARKOV 2 2 2 1 2 0 1 4 3 1 3 1")  # the second bit is 1 in a quarter
        gates = "qreg q[2]; h q[0]; ry(pi/3) q[1];"
        site.write("mine.qasm", f'OPENQASM 2.0; include "qelib1.inc"; {gates}')
        problem = "graph=file", "graph.path=pair.uai", "sampler.path=mine.qasm", "seed=0"
        site.run(*problem, "backend=qpu", "compare.budget=2", "workers=1", "hydra.run.dir=out")
        verdict = json.loads((site.folder / "out" / "verdict.json").read_text())
        assert (verdict["best_quantum"], verdict["verified"]) == ("circuit", True)

    def test_workers_share_one_spending_cap_and_name_their_machine(self, site):
        command = "experiment=remote", "experiment.mode=pay", "seed=range(6)", "workers=2"
        output = site.run(*command, status=1)
        assert "2 finished, 4 failed" in output
        assert "over the cap" in output
        assert all("999 cores" in run.data.tags["bornbench.machine"] for run in site.runs())

    def test_a_search_prunes_and_ends_as_a_local_one_does(self, site):
        command = ["experiment=remote", "experiment.x=interval(0,3)", "search.trials=14"]
        command += ["search.minimize=score", "search.prune_on=loss", "search.parallel=2"]
        with site.local_twin() as local:
            for each in site, local:
                each.run(*command, "workers=2")
            assert site.results() == local.results()
        assert {status for status, _, _ in site.results().values()} == {"FINISHED", "KILLED"}


@pytest.mark.system
class Survives:
    def test_each_kind_of_death_fails_only_its_job(self, site):
        modes = "experiment.mode=raise,die,lose_worker,hang,big,ok"
        site.run("experiment=remote", modes, "time_limit=25", "workers=2", status=1, **SECRETS)
        runs = site.by("experiment.mode")
        errors = {mode: run.data.tags.get("bornbench.error") for mode, run in runs.items()}
        assert len(site.runs()) == 6
        assert errors["ok"] is errors["big"] is None
        assert "on purpose" in errors["raise"]
        assert "died with status -9" in errors["die"]
        assert "lost" in errors["lose_worker"]
        assert "time limit" in errors["hang"]
        big = site.artifact(runs["big"], "big.bin").read_bytes()
        assert big == np.random.default_rng(0).bytes(2**24 + 5)

        assert runs["ok"].data.metrics["knows_mlflow"] == 0
        assert_no_secrets(site.folder, *site.logs)

    def test_after_ctrl_c_and_then_a_kill_each_cell_finishes_once(self, site):
        command = "experiment=remote", "experiment.mode=wait", "seed=0,1,2", "workers=2"
        driver = site.start(*command)
        first = site.waiting(2)
        site.wait_for(["RUNNING"] * 2)
        wait_until(lambda: len(list(site.folder.glob("outputs/checkpoints/*/stage.npz"))) == 2)
        os.killpg(driver.pid, signal.SIGINT)
        output, _ = driver.communicate(timeout=90)
        assert driver.returncode == 130
        assert "Traceback" not in output, output
        wait_until(lambda: all(is_gone(pid) for _, _, pid in first), 60)
        assert [run.info.status for run in site.runs()] == ["KILLED"] * 2

        driver = site.start(*command)
        both = site.waiting(4)
        site.wait_for(["KILLED"] * 2 + ["RUNNING"] * 2)
        driver.kill()
        driver.wait()
        driver = site.start(*command)
        wait_until(lambda: all(is_gone(pid) for _, _, pid in both))
        (site.board / "go").touch()
        assert "3 finished" in driver.communicate(timeout=180)[0]
        finished = [run for run in site.runs() if run.info.status == "FINISHED"]
        resumed = sorted((run.data.params["seed"], run.data.metrics["resumed"]) for run in finished)
        assert resumed == [("0", 1), ("1", 1), ("2", 0)]
        assert "RUNNING" not in {run.info.status for run in site.runs()}
