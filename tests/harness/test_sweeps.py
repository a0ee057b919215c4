import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import yaml

from project import Project


def artifact(run, name):
    from mlflow.utils.file_utils import local_file_uri_to_path

    return Path(local_file_uri_to_path(run.info.artifact_uri)) / name


def test_a_sweep_logs_prints_its_tables_and_resumes(project):
    command = ["-m", "sweeps=ess", "graph=chain", "n=6", "seed=0,1", "sampler=amplitude,gibbs"]
    first = project.run(*command)
    assert "Table I." in first
    assert "Table II." in first
    assert "4 finished, 0 failed, 0 skipped" in first
    assert "did not pass the checks" not in first
    runs = project.runs()
    (parent,) = project.runs(parents=True)
    assert {run.data.tags["mlflow.parentRunId"] for run in runs} == {parent.info.run_id}
    assert {run.info.status for run in [parent, *runs]} == {"FINISHED"}
    assert "Table I." in artifact(parent, "summary.txt").read_text()

    run = next(run for run in runs if run.info.run_name == "chain gibbs n=6 seed=1")
    assert {"graph": "chain", "n": "6", "sampler.draws": "3000"}.items() <= run.data.params.items()
    assert json.loads(run.data.tags["bornbench.versions"])["numpy"] == np.__version__
    assert yaml.safe_load(artifact(run, "config.yaml").read_text())["sampler"]["burn_in"] == 1000
    assert artifact(run, "diagnostics.png").read_bytes().startswith(b"\x89PNG")
    draws = np.load(artifact(run, "draws.npz"))["states"]
    assert draws.shape == (4, 3000, 6)

    again = project.run(*command)
    assert "0 finished, 0 failed, 4 skipped" in again
    assert again.split("0 finished")[0] == first.split("4 finished")[0]

    # Alone, in one process and in another order, the same config gives the same numbers.
    project.run("graph=chain", "n=6", "seed=1", "force=true", "workers=1")
    forced = project.runs()[-1]
    assert forced.info.run_id != run.info.run_id
    assert forced.data.metrics["ess"] == run.data.metrics["ess"]
    assert (np.load(artifact(forced, "draws.npz"))["states"] == draws).all()


def test_failed_jobs_are_recorded_and_the_rest_go_on(project):
    command = [*project.add_probe(), "experiment.mode=raise,die,ok", "seed=1,2"]
    output = project.run(*command, status=1)
    assert "2 finished, 4 failed" in output
    assert "ZeroDivisionError: on purpose" in output
    assert "The worker died" in output
    for run in project.runs():
        mode = run.data.params["experiment.mode"]
        assert run.info.status == ("FINISHED" if mode == "ok" else "FAILED")
        assert artifact(run, "traceback.txt").exists() == (mode == "raise")
    assert "undefined" not in run.data.metrics
    history = project.client.get_metric_history(run.info.run_id, "loss")
    assert [(point.step, point.value) for point in history] == [(0, 3), (1, 2), (2, 1)]
    live = project.client.get_metric_history(run.info.run_id, "live")
    assert len(live) <= 1001
    assert (live[-1].step, live[-1].value) == (5000, 1 / 5000)
    assert "0 finished, 4 failed, 2 skipped" in project.run(*command, status=1)
    assert [run.info.status for run in project.runs(parents=True)] == ["FAILED"]


def test_the_closing_line_tells_errors_from_failed_checks(project):
    output = project.run("graph=grid", "n=16", "sampler.draws=50", "sampler.burn_in=0")
    assert "seed=0: failed" in output
    assert "1 finished, 0 failed to run" in output
    assert " s. 1 did not pass the checks." in output


@pytest.mark.system
def test_a_run_is_redone_when_its_code_or_input_changes_or_it_is_deleted(project):
    project.write("input.txt", "a")
    command = [*project.add_probe(), "experiment.files=[input.txt]", "seed=5"]
    project.run(*command)
    project.write("probe_helper.py", "FACTOR = 3\n")
    project.run(*command)
    project.write("input.txt", "b")
    project.run(*command)
    assert "1 skipped" in project.run(*command)
    assert [run.data.metrics["value"] for run in project.runs()] == [10, 15, 15]
    project.client.delete_experiment(project.runs()[0].info.experiment_id)
    assert "1 finished" in project.run(*command)
    assert len(project.runs()) == 1


@pytest.mark.system
def test_an_interrupted_sweep_leaves_true_statuses_and_resumes_after_a_move(project):
    command = [*project.add_probe(), "experiment.mode=ok,wait", "seed=1"]
    process = project.start(*command)
    project.wait_for(["FINISHED", "RUNNING"])
    os.killpg(process.pid, signal.SIGINT)
    assert "the same command resumes" in process.communicate(timeout=30)[0]
    assert process.returncode == 130
    project.wait_for(["FINISHED", "KILLED"])

    process = project.start(*command)
    project.wait_for(["FINISHED", "KILLED", "RUNNING"])
    process.kill()
    process.communicate(timeout=30)  # returns only once the workers have gone too

    moved = Project(project.folder.rename(project.folder.with_name("elsewhere")))
    moved.write("go", "")
    assert "1 finished, 0 failed, 1 skipped" in moved.run(*command)
    moved.wait_for(["FINISHED", "FINISHED", "KILLED", "KILLED"])
    finished = [run for run in moved.runs() if run.info.status == "FINISHED"]
    assert [artifact(run, "note.txt").read_text() for run in finished] == ["hello"] * 2
    assert not list((moved.folder / "outputs").glob(".running/*"))


def test_the_tracking_uri_overrides_the_store(project):
    uri = f"sqlite:///{project.folder}/other.db"
    command = [*project.add_probe(), "seed=1,2"]
    first = project.run(*command, MLFLOW_TRACKING_URI=uri)
    again = project.run(*command, MLFLOW_TRACKING_URI=uri)
    assert "2 skipped" in again
    assert first.split("2 finished")[0] == again.split("0 finished")[0]
    assert not (project.folder / "mlruns" / "mlflow.db").exists()


def test_a_damaged_store_is_named_and_left_alone(project):
    project.write("mlruns/mlflow.db", "not a database, but long enough to be read as one")
    assert "mlflow.db" in project.run(status=2)
    assert (project.folder / "mlruns" / "mlflow.db").read_text().startswith("not a database")
