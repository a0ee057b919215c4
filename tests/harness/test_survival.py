"""Kills, interrupts and broken workers, with the store in a file."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from fragile import add_fragile, assert_whole, ending, is_gone, kill, lines, statuses, until
from project import Project

pytestmark = [pytest.mark.system, pytest.mark.skipif(os.name != "posix", reason="sends signals")]


@pytest.mark.parametrize("uri", ["", "sqlite:///other.db"])
def test_kills_at_random_moments(project, uri):
    from mlflow import MlflowClient

    command = [*add_fragile(project), "experiment.mode=slow", "seed=range(24)"]
    moments = random.Random(uri)
    for round_ in range(6):
        before = len(lines(project, "started.txt"))
        process = project.start(*command, MLFLOW_TRACKING_URI=uri)
        until(lambda: len(lines(project, "started.txt")) > before or process.poll() == 0)  # noqa: B023
        time.sleep(moments.uniform(0, 0.25))
        kill(process, group=bool(round_ % 2))
    project.run(*command, MLFLOW_TRACKING_URI=uri)
    assert_whole(
        MlflowClient(f"sqlite:///{project.folder}/other.db") if uri else project.client, 24
    )
    assert not list(project.folder.glob("outputs/.running/*"))
    assert not list(project.folder.glob("outputs/spool/*"))


def test_a_kill_while_the_store_is_made(project, tmp_path):
    command = [*add_fragile(project), "seed=0,1"]
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "TMPDIR": str(tmp_path)}
    process = project.start(*command, **cache)
    until(lambda: list(tmp_path.glob("*/empty.db")))
    kill(process)
    project.write("mlruns/mlflow.db.draft", "as if cut short")
    project.run(*command, **cache)
    assert_whole(project.client, 2)
    assert len(lines(project, "computed.txt")) == 2

    (template,) = tmp_path.glob("cache/bornbench/*.*")
    template.write_bytes(template.read_bytes()[:100_000])
    second = Project(project.folder.rename(tmp_path / "second"))
    shutil.rmtree(second.folder / "mlruns")
    second.run(*command, **cache)
    assert_whole(second.client, 2)


@pytest.mark.parametrize("edge", [*range(1, 16), "close"])
def test_a_kill_between_any_two_writes(project, edge):
    command = [*add_fragile(project), "seed=0,1"]
    project.run(*command, status=-signal.SIGKILL, MISHAP=f"SIGKILL {edge}")
    sealed = len(list(project.folder.glob("outputs/.running/*/*/.outcome.json")))
    computed = len(lines(project, "computed.txt"))
    project.run(*command)
    assert_whole(project.client, 2)
    assert len(lines(project, "computed.txt")) - computed <= 2 - sealed


def test_a_killed_search_resumes_to_its_total(project):
    command = [*add_fragile(project), "experiment.rate=interval(0,1)", "search.trials=6"]
    command.append("search.minimize=validation_loss")
    for edge in 7, 12, 18:
        project.run(*command, status=-signal.SIGKILL, MISHAP=f"SIGKILL {edge}")
    project.run(*command)
    assert "RUNNING" not in statuses(project.client)
    finished = [run for run in project.runs() if run.info.status == "FINISHED"]
    assert len({run.data.tags["bornbench.identity"] for run in finished}) == len(finished) >= 6
    assert [run.info.status for run in project.runs(parents=True)] == ["FINISHED"]


@pytest.mark.parametrize("edge", [1, 4, 11, 14, "close"])
def test_ctrl_c_while_logging_keeps_what_was_computed(project, edge):
    command = [*add_fragile(project), "seed=0,1"]
    assert "Stopped." in project.run(*command, status=130, MISHAP=f"SIGINT {edge}")
    assert "RUNNING" not in statuses(project.client)
    project.run(*command)
    assert_whole(project.client, 2)
    if edge == "close":
        assert len(lines(project, "computed.txt")) == 2


def test_a_torn_spool_is_not_logged(project):
    command = [*add_fragile(project), "seed=0"]
    project.run(*command, status=130, MISHAP="SIGINT 7")
    (artifact,) = project.folder.glob("outputs/spool/*/data.bin")
    artifact.write_bytes(b"cut")
    project.run(*command)
    assert_whole(project.client, 1, parents=0)
    assert len(lines(project, "computed.txt")) == 2


def test_a_killed_worker_and_one_out_of_memory_fail_alone(project):
    command = [*add_fragile(project), "experiment.mode=freeze,memory,ok,slow"]
    process = project.start(*command)
    until(lambda: len(lines(project, "computed.txt")) == 2)
    until(lambda: any("freeze" in line for line in lines(project, "started.txt")))
    pids = dict(map(str.split, lines(project, "started.txt")))
    os.kill(int(pids["freeze"]), signal.SIGKILL)
    output = ending(process)
    assert "2 finished, 2 failed" in output
    assert "Out of memory" in output
    assert "The worker died" in output


def test_a_job_past_its_time_limit_is_stopped_with_its_children(project):
    command = [*add_fragile(project), "experiment.mode=hang,ok"]
    output = project.run(*command, "time_limit=3", status=1)
    assert "1 finished, 1 failed" in output
    assert "time limit of 3 s" in output
    until(lambda: is_gone(lines(project, "child.txt")[0]), 10)
    assert "1 finished, 0 failed, 1 skipped" in project.run(*command)
    assert project.runs()[-1].data.metrics["resumed"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs a signal on the driver's death")
def test_a_worker_in_native_code_does_not_outlive_the_driver(project):
    process = project.start(*add_fragile(project), "experiment.mode=wait,freeze")
    until(lambda: len(lines(project, "started.txt")) == 2)
    process.kill()
    process.communicate(timeout=30)


def test_ctrl_c_stops_a_job_in_native_code(project):
    process = project.start(*add_fragile(project), "experiment.mode=hang,ok")
    project.wait_for(["FINISHED", "RUNNING"])
    until(lambda: lines(project, "child.txt"))
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=30)
    assert process.returncode == 130
    assert statuses(project.client) == {"FINISHED": 1, "KILLED": 2}
    until(lambda: is_gone(lines(project, "child.txt")[0]), 10)


def test_a_closed_pipe_is_no_error(project):
    command = [sys.executable, "-m", "src.run", *add_fragile(project), "seed=0,1"]
    for extra in [], ["--cfg", "job"]:
        process = subprocess.Popen(
            [*command, *extra], cwd=project.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert_whole(project.client, 2)
