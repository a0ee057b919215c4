"""What earlier releases stored opens whole, in a folder other than the one that it was made in."""

import os
import re
import shutil
import signal
import socket
import sqlite3
import sys
import urllib.request
from contextlib import closing
from pathlib import Path
from subprocess import PIPE, Popen, check_output

import pytest

from bornbench.checkpoint import Checkpoint, checkpoints_in
from bornbench.harness.report import write_report
from bornbench.reports import load_runs
from fragile import all_runs, local_artifact, until
from mlflow_server import free_port

RELEASED = Path(__file__).with_name("released")
BOWL = ["-m", "--config-dir", ".", "experiment=bowl", "workers=1"]
# For a process of its own: this one may hold other tests' module of the same name.
IDENTITY = """
from pathlib import Path
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
print(make_plan(Grid(["experiment=bowl", "seed=8"], [Path.cwd()])).jobs[0].identity)
"""


def restore(release, project, monkeypatch):
    shutil.copytree(RELEASED / release, project.folder, dirs_exist_ok=True)
    monkeypatch.chdir(project.folder)
    Path("mlruns").mkdir(exist_ok=True)
    with closing(sqlite3.connect("mlruns/mlflow.db")) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.executescript(Path("store.sql").read_text())


def report():
    assert write_report() == 0
    return Path("outputs/report/report.html").read_text(encoding="utf-8")


def test_a_killed_sweep_of_the_first_release(project, monkeypatch):
    restore("0.1.0", project, monkeypatch)
    runs = load_runs("probe")
    assert list(runs.state) == ["finished", "failed", "running"]
    assert (runs.seed[0], runs.value[0], runs.loss[0], runs.live[0]) == (3, 6, 1, 1 / 3)
    assert "on purpose" in report()

    project.run(*project.add_probe())
    (parent,), (finished, failed, killed, new) = project.runs(parents=True), project.runs()
    statuses = [run.info.status for run in (parent, finished, failed, killed, new)]
    assert statuses == ["KILLED", "FINISHED", "FAILED", "KILLED", "FINISHED"]
    history = project.client.get_metric_history(finished.info.run_id, "loss")
    assert [point.value for point in history] == [3, 2, 1]
    place = project.folder / "mlruns" / "artifacts" / "probe" / finished.info.run_id / "artifacts"
    assert local_artifact(finished, "") == place
    with checkpoints_in(project.folder):
        assert Checkpoint("checkpoint").load()["weights"].tolist() == [0.5, 1.5]


def test_a_sweep_and_a_search_of_the_second_release(project, monkeypatch):
    restore("0.2.0", project, monkeypatch)
    runs = load_runs("bowl")
    assert list(runs.state) == ["finished", "finished", "killed"]
    assert (list(runs.value[:2]), runs.notes[0]) == ([2, 4], "A note.")
    trials = load_runs("search_bowl", trials=True)
    assert list(trials.validation_loss) == pytest.approx(list(trials["experiment.x"] ** 2))
    assert sorted(trials.trial.dropna()) == [0, 1, 2]
    page = report()
    assert "0.9472" in page and "A note." in page and "cannot be read" not in page
    assert list(Path("outputs/report/figures").glob("*history.png"))


def test_a_result_that_the_second_release_spooled_is_logged(project, monkeypatch):
    """Under today's identity, as if the job's code had not changed since."""
    restore("0.2.0", project, monkeypatch)
    identity = check_output([sys.executable, "-c", IDENTITY], text=True).strip()
    (spooled,) = Path("outputs/spool").iterdir()
    spooled.rename(spooled.with_name(identity))
    project.run(*BOWL, "seed=8")
    (run,) = (run for run in project.runs() if run.data.params["seed"] == "8")
    assert (run.info.status, run.data.metrics["value"]) == ("FINISHED", 14)  # of seed=7
    assert len(project.client.get_metric_history(run.info.run_id, "live")) == 3
    assert local_artifact(run, "note.txt").read_text() == "hello"


def test_a_journal_of_the_second_release_is_continued(project, monkeypatch):
    """Under today's name of the study, likewise."""
    restore("0.2.0", project, monkeypatch)
    search = [*BOWL, "experiment.x=interval(0,1)", "search.minimize=validation_loss"]
    study = re.search(r"# study (\w+)", project.run(*search, "--cfg", "job"))[1]
    (journal,) = Path("mlruns/studies/v1").glob("*/*.journal")
    journal.with_stem(study).write_text(journal.read_text().replace(journal.stem, study))
    output = project.run(*search, "search.trials=4")
    assert "1 trials run, 3 kept from before" in output and "0.9472" in output


@pytest.mark.system
@pytest.mark.skipif(os.name != "posix", reason="uses process groups")
@pytest.mark.parametrize(("release", "count"), [("0.1.0", 4), ("0.2.0", 9)])
def test_the_ui_shows_every_run(project, monkeypatch, release, count):
    from mlflow import MlflowClient

    restore(release, project, monkeypatch)
    port, scripts = free_port(), str(Path(sys.executable).parent)
    address = f"http://127.0.0.1:{port}"
    command = [shutil.which("bornbench", path=scripts), "ui", "--port", str(port)]
    # MLflow would ask a Docker daemon that it finds on the path.
    ui = Popen(command, env=os.environ | {"PATH": scripts}, stdout=PIPE, start_new_session=True)
    try:
        assert f"{address}/#/experiments/1/runs" in ui.stdout.readline().decode()
        until(lambda: is_listening(port))
        runs = all_runs(MlflowClient(address))
        assert len(runs) == count
        if release == "0.2.0":
            (parent,) = (run for run in runs if "bornbench.plan" in run.data.tags)
            summary = f"{address}/get-artifact?path=summary.txt&run_uuid={parent.info.run_id}"
            assert b"validation_loss" in urllib.request.urlopen(summary).read()
    finally:
        os.killpg(ui.pid, signal.SIGKILL)
        ui.communicate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
