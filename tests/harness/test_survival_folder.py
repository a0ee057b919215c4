"""A folder that is shared by several commands, moved, copied or full."""

import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest

from fragile import (
    add_fragile,
    all_runs,
    assert_whole,
    ending,
    lines,
    local_artifact,
    statuses,
    until,
)
from project import Project

pytestmark = [pytest.mark.system, pytest.mark.skipif(os.name != "posix", reason="sends signals")]


def client_of(project, uri):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{project.folder}/other.db") if uri else project.client


@pytest.mark.parametrize("uri", ["", "sqlite:///other.db"])
def test_eight_commands_at_once(project, uri):
    command = [*add_fragile(project), "experiment.mode=slow"]
    sweeps = ["range(8)"] * 4 + ["range(4,12)", "range(6,14)", "20,21", "3"]
    processes = [
        project.start(*command, f"seed={each}", MLFLOW_TRACKING_URI=uri) for each in sweeps
    ]
    for process in processes:
        output = ending(process)
        assert process.returncode == 0, output
    client = client_of(project, uri)
    parents = sum("bornbench.sweep_identity" in run.data.tags for run in all_runs(client))
    assert parents <= 4  # a sweep that finds all its runs made needs none
    assert_whole(client, 16, parents=parents)
    assert set(statuses(client)) == {"FINISHED"}
    assert set(Counter(lines(project, "computed.txt")).values()) == {1}
    assert {file.name for file in project.folder.glob("outputs/fragile/**/*.*")} == {"summary.txt"}


def test_a_waiting_command_takes_over_from_one_that_dies(project):
    command = [*add_fragile(project), "experiment.mode=wait", "seed=0,1"]
    first = project.start(*command)
    project.wait_for(["RUNNING", "RUNNING"])
    second = project.start(*command)
    assert "Waiting" in second.stdout.readline()
    assert statuses(project.client) == {"RUNNING": 3}
    first.kill()
    ending(first)
    project.write("go", "")
    assert "2 finished" in ending(second)
    assert_whole(project.client, 2)


def test_a_locked_database_delays_no_job_and_fails_none(project):
    command = [*add_fragile(project), "experiment.mode=wait", "seed=range(6)"]
    process = project.start(*command)
    project.wait_for(["RUNNING", "RUNNING"])
    with closing(sqlite3.connect(project.folder / "mlruns" / "mlflow.db", 60)) as other:
        other.execute("BEGIN EXCLUSIVE")
        project.write("go", "")
        until(lambda: len(lines(project, "computed.txt")) == 6)
    assert "6 finished" in ending(process)
    assert_whole(project.client, 6)


def test_another_folder_may_log_to_this_store(project, tmp_path):
    command = add_fragile(project)
    project.run(*command)
    guest = Project(shutil.copytree(project.folder, tmp_path / "guest"))
    uri = f"sqlite:///{project.folder}/mlruns/mlflow.db"
    process = guest.start(*command, "experiment.mode=wait", MLFLOW_TRACKING_URI=uri)
    project.wait_for(["FINISHED", "RUNNING"])
    project.run(*command, "seed=1")
    assert statuses(project.client) == {"FINISHED": 2, "RUNNING": 1}
    guest.write("go", "")
    ending(process)
    assert_whole(project.client, 3, parents=0)


@pytest.mark.parametrize("uri", ["", "sqlite:///other.db"])
def test_a_copy_of_a_working_folder_goes_its_own_way(project, tmp_path, uri):
    project.write("input.txt", "a")
    command = [*add_fragile(project), "experiment.mode=ok,wait"]
    process = project.start(*command, "experiment.files=[input.txt]", MLFLOW_TRACKING_URI=uri)
    until(lambda: lines(project, "computed.txt") and list(project.folder.rglob("*.db")))
    until(lambda: statuses(client_of(project, uri)) == {"FINISHED": 1, "RUNNING": 2})
    until(lambda: not list(project.folder.glob("outputs/.running/*/*/data.bin")))
    copy = Project(shutil.copytree(project.folder, tmp_path / "déjà vu"))
    before = sorted(project.folder.rglob("mlruns/artifacts/**/*"))
    copy.write("go", "")
    absolute = f"experiment.files=['{copy.folder}/input.txt']"
    assert "1 finished, 0 failed, 1 skipped" in copy.run(
        *command, absolute, MLFLOW_TRACKING_URI=uri
    )
    assert sorted(project.folder.rglob("mlruns/artifacts/**/*")) == before
    assert statuses(client_of(project, uri)) == {"FINISHED": 1, "RUNNING": 2}
    project.write("go", "")
    ending(process)
    assert_whole(client_of(project, uri), 2)
    shutil.rmtree(project.folder)
    assert_whole(client_of(copy, uri), 2)

    moved = Project(copy.folder.rename(tmp_path / "später"))
    assert "2 skipped" in moved.run(
        *command, "experiment.files=[input.txt]", MLFLOW_TRACKING_URI=uri
    )
    assert_whole(client_of(moved, uri), 2)


ON_A_SMALL_DISK = """
set -e
mount -t tmpfs -o size=8m none disk
cp -r "my work"/. disk
cd disk
eval "$FILL"
"$@" > ../full.txt 2>&1 || echo $? > ../status.txt
cp -r . ../after
"""


@pytest.mark.parametrize(
    ("settings", "fill"),
    [
        ("experiment.size=20000000 seed=0,1", ""),
        ("experiment.size=20000000 seed=0,1 experiment.mode=checkpoint", ""),
        ("seed=0,1", "head -c 7600k /dev/zero > filler"),  # no room for the store
        ("seed=range(40)", "mkdir mlruns; mount -t tmpfs -o size=1300k none mlruns"),
        (
            "experiment.size=500000 seed=0,1",
            "mkdir -p mlruns/artifacts; mount -t tmpfs -o size=700k none mlruns/artifacts",
        ),
    ],
    ids=["worker", "checkpoint", "new store", "database", "artifacts"],
)
def test_a_full_disk(project, tmp_path, settings, fill):
    namespace = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    command = [*add_fragile(project), *settings.split()]
    (tmp_path / "disk").mkdir()
    script = ["sh", "-c", ON_A_SMALL_DISK, "sh", sys.executable, "-m", "src.run", *command]
    subprocess.run([*namespace, *script], cwd=tmp_path, env=os.environ | {"FILL": fill}, check=True)
    output = (tmp_path / "full.txt").read_text()
    assert "The disk is full" in output
    assert "Traceback" not in output
    assert int((tmp_path / "status.txt").read_text()) in (1, 2)

    (tmp_path / "disk").rmdir()
    roomy = Project((tmp_path / "after").rename(tmp_path / "disk"))
    roomy.run(*command)
    assert_whole(roomy.client, 40 if "range" in settings else 2)
    if "artifacts" in fill:
        assert len(lines(roomy, "computed.txt")) == 2
    assert local_artifact(roomy.runs()[0], "").is_relative_to(roomy.folder)
