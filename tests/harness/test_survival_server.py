"""The same promises, with a real tracking server."""

import os
import random
import shutil
import signal
import socket
import time

import pytest

from fragile import add_fragile, all_runs, assert_whole, ending, kill, lines, statuses, until
from mlflow_server import MlflowServer, free_port
from project import Project

pytestmark = [pytest.mark.system, pytest.mark.skipif(os.name != "posix", reason="sends signals")]


@pytest.fixture(scope="module")
def _shared_server(tmp_path_factory):
    with MlflowServer(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def server(_shared_server, monkeypatch):
    _shared_server.start()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", _shared_server.uri)
    for run in all_runs(_shared_server.client):
        _shared_server.client.delete_run(run.info.run_id)
    return _shared_server


def test_kills_leave_nothing_running(project, server):
    command = [*add_fragile(project), "seed=range(4)"]
    moments = random.Random(0)
    for edge in 2, moments.randrange(4, 10), moments.randrange(10, 16), "close":
        project.run(*command, status=-signal.SIGKILL, MISHAP=f"SIGKILL {edge}")
    assert "4 skipped" in project.run(*command)
    assert_whole(server.client, 4, server.artifact)
    assert not list(project.folder.glob("outputs/.running/*"))


def test_a_lost_answer_makes_no_second_run_or_curve(project, server):
    project.run(*add_fragile(project), "seed=0,1", MISHAP="lose often")
    assert statuses(server.client) == {"FINISHED": 3}
    assert_whole(server.client, 2, server.artifact)


def test_a_copy_leaves_the_live_runs_of_its_original_alone(project, server, tmp_path):
    command = add_fragile(project)
    process = project.start(*command, "experiment.mode=wait", "seed=0,1")
    until(lambda: statuses(server.client) == {"RUNNING": 3})
    copy = Project(shutil.copytree(project.folder, tmp_path / "copy"))
    copy.run(*command)
    assert statuses(server.client) == {"RUNNING": 3, "FINISHED": 1}
    kill(process)
    copy.run(*command)
    assert statuses(server.client) == {"KILLED": 3, "FINISHED": 1}


def test_eight_commands_share_the_work_of_one_killed_at_random(project, server):
    command = [*add_fragile(project), "experiment.mode=slow", "seed=range(24)"]
    moments = random.Random(1)
    for _ in range(2):
        before = len(lines(project, "computed.txt"))
        process = project.start(*command)
        until(lambda: len(lines(project, "computed.txt")) > before)  # noqa: B023
        time.sleep(moments.uniform(0, 0.3))
        kill(process)
    before, restart = len(lines(project, "computed.txt")), time.time()
    for process in [project.start(*command) for _ in range(8)]:
        assert "0 failed" in ending(process)
    assert_whole(server.client, 24, server.artifact)
    later = [run for run in all_runs(server.client) if run.info.start_time > 1000 * restart]
    assert {run.info.status for run in later} == {"FINISHED"}
    computed = lines(project, "computed.txt")[before:]
    assert len(set(computed)) == len(computed)


def test_no_result_is_lost_to_an_outage(project, server, tmp_path):
    """One command outlasts it. The other gives up, and the next logs what it had computed."""
    hasty = Project(tmp_path / "hasty")
    hasty.folder.mkdir()
    add_fragile(hasty)
    command = [*add_fragile(project), "experiment.mode=wait"]
    patient = project.start(*command, "seed=range(4)", BORNBENCH_STORE_PATIENCE="300")
    brief = hasty.start(*command, "seed=range(4,8)", BORNBENCH_STORE_PATIENCE="1")
    until(lambda: statuses(server.client) == {"RUNNING": 6})
    server.stop()
    for each in project, hasty:
        each.write("go", "")
    assert "does not answer" in ending(brief)
    assert brief.returncode == 2
    until(lambda: len(lines(project, "computed.txt")) == 4)
    server.start()
    assert "4 finished" in ending(patient)
    assert "4 finished" in hasty.run(*command, "seed=range(4,8)")
    assert_whole(server.client, 8, server.artifact, parents=2)
    assert len(lines(project, "computed.txt")) == len(lines(hasty, "computed.txt")) == 4


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2"])
def test_a_server_that_is_down_is_named_without_its_password(project, password):
    address = f"127.0.0.1:{free_port()}"
    uri = f"http://me:{password}@{address}"
    output = project.run(*add_fragile(project), status=2, MLFLOW_TRACKING_URI=uri)
    assert address in output
    assert "ter2" not in output
    assert not lines(project, "started.txt")


def test_ctrl_c_while_mlflow_loads_or_the_server_hangs(project):
    command = add_fragile(project)
    project.write("mishap.py", "open('planned', 'w').close()")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        for delay in 0.2, 0.7, 1.2, 3:
            process = project.start(*command, MLFLOW_TRACKING_URI=uri, MISHAP="yes")
            until((project.folder / "planned").exists)
            (project.folder / "planned").unlink()
            time.sleep(delay)
            os.killpg(process.pid, signal.SIGINT)
            assert ending(process).startswith("Stopped.")
            assert process.returncode == 130
