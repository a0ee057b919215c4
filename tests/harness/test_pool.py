import sys
from dataclasses import replace

import pytest

from bornbench.harness.config.composer import Grid
from bornbench.harness.config.parts import Part
from bornbench.harness.config.plan import make_plan
from bornbench.harness.execution.live import Relay
from bornbench.harness.execution.pool import Pool
from fragile import until

INHERITS = """
import sys
from bornbench.experiments.result import Result

class Inherits:
    def run(self):
        return Result({"inherited": "pytest" in sys.modules})
"""
POLITE = """
import time
from pathlib import Path
from bornbench.experiments.result import Result

class Polite:
    def run(self):
        try:
            Path("training").touch()
            time.sleep(300)
        except KeyboardInterrupt:
            Path("stopped").touch()
        return Result({"loss": 1})
"""


@pytest.mark.parametrize(("device", "forked"), [("cpu", sys.platform == "linux"), ("cuda", False)])
def test_a_gpu_job_gets_a_fresh_process(device, forked, project, monkeypatch):
    """CUDA refuses to start in a fork of a process that has touched it."""
    project.write("inherits.py", INHERITS)
    project.write("experiment/inherits.yaml", "_target_: inherits.Inherits")
    monkeypatch.syspath_prepend(project.folder)
    (job,) = make_plan(Grid(["experiment=inherits"], [project.folder])).jobs
    with Pool(1) as pool:
        pool.submit(replace(job, params={"device": device}), project.folder / "job")
        pool.collect()
        ((_, outcome),) = next(filter(None, iter(pool.collect, None)))
    assert outcome.metrics == {"inherited": forked}


def test_a_worker_that_died_idle_fails_no_job(project):
    (job,) = make_plan(Grid(["experiment=exact"])).jobs
    job = replace(job, experiment=Part("experiment", "builtins.dict", {}))  # it has no `run`
    with Pool(1) as pool:
        for name in "first", "second":
            pool.submit(job, project.folder / name)
            pool.collect()
            ((_, outcome),) = next(filter(None, iter(pool.collect, None)))
            assert outcome.error.startswith("AttributeError")
            (worker,) = pool._processes.values()
            worker.kill()
            worker.join()


def test_a_job_that_catches_its_interrupt_leaves_no_result(project, monkeypatch):
    project.write("polite.py", POLITE)
    project.write("experiment/polite.yaml", "_target_: polite.Polite")
    monkeypatch.syspath_prepend(project.folder)
    monkeypatch.chdir(project.folder)
    (job,) = make_plan(Grid(["experiment=polite"], [project.folder])).jobs
    with Pool(1) as pool:
        pool.submit(job, project.folder / "job")
        pool.collect()
        until((project.folder / "training").exists)
    assert (project.folder / "stopped").exists()
    assert [file.name for file in (project.folder / "job").iterdir()] == ["config.yaml"]


def test_a_curve_that_stops_early_ends_on_its_last_value():
    relay = Relay(lambda _: None)
    for step in range(5):
        relay(step, 10**6, {"loss": -step})
    relay.close()
    assert relay.sent == [("loss", 0, 0), ("loss", 4, -4)]


def test_an_interrupt_while_a_class_is_made_keeps_the_exit_status(project):
    project.write("stopping.py", "exec('raise KeyboardInterrupt')")
    project.write("experiment/stopping.yaml", "_target_: stopping.Stopping")
    assert "Stopped." in project.run("--config-dir", ".", "experiment=stopping", status=130)


THREADS = """
from dataclasses import dataclass

from bornbench.experiments import Result


@dataclass(frozen=True)
class Threads:
    def run(self):
        import scipy.linalg, threadpoolctl

        counts = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
        return Result({"most": max(counts)})
"""


def test_a_worker_keeps_to_its_threads_whatever_the_command_loaded_first(project):
    project.write("threads.py", THREADS)
    project.write("experiment/threads.yaml", "_target_: threads.Threads\n")
    project.run("--config-dir", ".", "experiment=threads", OPENBLAS_NUM_THREADS="2")
    assert project.runs()[0].data.metrics["most"] == 1
