"""Searches through the real command."""

import csv
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from mlflow_server import MlflowServer
from project import Project
from searches import add_bowl

pytestmark = pytest.mark.system


def trials(project):
    return (project.folder / "outputs/tune_bowl/trials.csv").read_text()


def all_runs(project):
    return [*project.runs(), *project.runs(parents=True)]


def at_level(runs, level):
    return [run for run in runs if run.data.tags.get("bornbench.level") == level]


def check_tree(project):
    """One run for each trial under one parent, as trials.csv has them. Returns the parent."""
    runs = all_runs(project)
    assert "RUNNING" not in {run.info.status for run in runs}
    (parent,) = at_level(runs, "study")
    rows = list(csv.DictReader(trials(project).splitlines()))
    heads = {run.data.tags["bornbench.trial"]: run for run in at_level(runs, "trial")}
    assert len(at_level(runs, "trial")) == len(rows)
    for row in rows:
        head = heads[row["trial"]]
        assert head.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert head.data.tags["bornbench.trial_state"] == row["state"]
        assert (head.info.status == "FINISHED") == (row["state"] == "complete")
        assert head.data.metrics.get("loss") == (float(row["loss"]) if row["loss"] else None)
        assert head.data.params["experiment.x"] == row["experiment.x"]
    for member in at_level(runs, "member"):
        head = heads[member.data.tags["bornbench.trial"]]
        assert member.data.tags["mlflow.parentRunId"] == head.info.run_id
    finished = [run for run in project.runs() if run.info.status == "FINISHED"]
    assert set(Counter(run.data.tags["bornbench.identity"] for run in finished).values()) == {1}
    return parent


def test_a_search_whose_first_trials_all_fail_is_failed_and_says_why(project):
    assert "trials all failed" in project.run(*add_bowl(project), "experiment.mode=raise", status=2)
    (parent,) = at_level(all_runs(project), "study")
    assert parent.info.status == "FAILED"
    assert "on purpose" in parent.data.tags["bornbench.error"]


def test_a_search_is_logged_reruns_its_winner_and_goes_on_elsewhere(project, tmp_path_factory):
    project.write("my centre.txt", "1.4")
    command = [*add_bowl(project), "experiment.path=my centre.txt"]
    output = project.run(*command, "search.trials=12")
    parent = check_tree(project)
    files = {each.path for each in project.client.list_artifacts(parent.info.run_id)}
    assert files == {"best.yaml", "trials.csv", "summary.txt", "history.png", "importance.png"}
    runs = project.runs()
    assert all(
        ("loss_test" in run.data.metrics) == ("bornbench.trial" not in run.data.tags)
        for run in runs
    )
    roles = Counter(run.data.tags.get("bornbench.role") for run in runs)
    assert roles["winner"] == roles["defaults"] == 3

    line = next(line for line in output.splitlines() if line.startswith("To run the winner"))
    project.run(*shlex.split(line.partition("bornbench run")[2]), "force=true")
    winner = [run for run in runs if run.data.tags.get("bornbench.role") == "winner"]
    again = project.runs()[-3:]
    assert not {run.info.run_id for run in again} & {run.info.run_id for run in runs}
    scores = [sorted(run.data.metrics["loss_test"] for run in each) for each in (winner, again)]
    assert scores[0] == scores[1]
    assert parent.data.metrics["winner.loss_test"] == pytest.approx(sum(scores[0]) / 3)

    moved = Project(tmp_path_factory.mktemp("moved") / "copy")
    shutil.copytree(project.folder, moved.folder)
    count = len(all_runs(project))
    assert "0 trials run, 12 kept" in project.run(*command, "search.trials=12")
    assert len(all_runs(project)) == count
    assert "12 trials run, 12 kept" in moved.run(*command)
    assert trials(moved).startswith(trials(project))
    (parent,) = at_level(all_runs(moved), "study")
    losses = [float(r["loss"]) for r in csv.DictReader(trials(moved).splitlines()) if r["loss"]]
    assert parent.data.metrics["best.loss"] == min(losses)


@pytest.mark.parametrize("seeds", ["0", "0,1"])
def test_kills_and_rival_commands_change_nothing(project, tmp_path_factory, seeds):
    calm = Project(tmp_path_factory.mktemp("calm"))
    command = [*add_bowl(calm), f"seed={seeds}"]
    calm.run(*command, "workers=1")
    add_bowl(project)
    for lines, stop in (
        (2, signal.SIGKILL),
        (4, signal.SIGINT),
        (4, signal.SIGKILL),
        (5, signal.SIGKILL),
    ):
        process = project.start(*command, "workers=3", BOWL_SECONDS="0.05")
        for _ in range(lines):
            assert process.stdout.readline()
        time.sleep(0.02)
        os.killpg(process.pid, stop)
        process.communicate()
        if stop == signal.SIGINT:
            assert "RUNNING" not in {run.info.status for run in all_runs(project)}
    rivals = [project.start(*command) for _ in range(2)]
    for process in rivals:
        output, _ = process.communicate(timeout=240)
        assert process.returncode == 0, output
    assert trials(project) == trials(calm)
    check_tree(project)


def test_a_launcher_and_a_server_give_the_same_trials(project, tmp_path, monkeypatch):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    command = [*add_bowl(project), "search.trials=14"]
    project.run(*command)
    expected = trials(project)
    assert "pruned" in expected
    with MlflowServer(tmp_path / "server") as server:
        launched = ["hydra/launcher=submitit_local", "workers=2", "force=true"]
        project.run(*command, *launched, MLFLOW_TRACKING_URI=server.uri)
        assert trials(project) == expected
        monkeypatch.setattr(Project, "client", server.client)
        assert "best.loss" in check_tree(project).data.metrics


def test_a_dead_worker_or_a_refused_point_fails_one_trial_of_a_pareto_search(project):
    command = [*add_bowl(project), "seed=0", "experiment.mode=ok,die,refuse"]
    output = project.run(*command, "search.minimize=loss,size", "search.trials=12")
    assert "The worker died" in output
    assert "not this one" in output
    assert "Pareto front" in output
    assert (project.folder / "outputs/tune_bowl/pareto.png").exists()
    check_tree(project)


@pytest.mark.parametrize("seeds", ["0", "0,1"])
def test_trials_whose_workers_died_are_run_again_and_filed_once(project, seeds):
    command = [*add_bowl(project), f"seed={seeds}", "search.trials=6", "search.test=null"]
    assert "The same command runs those again" in project.run(*command, BOWL_DIES_ABOVE="0")
    failed = trials(project).count(",failed,")
    assert f"{failed} trials run, {6 - failed} kept" in project.run(*command)
    assert trials(project).count(",complete,") == 6
    check_tree(project)
    for head in at_level(all_runs(project), "trial"):
        assert "died" not in head.data.tags.get("bornbench.notes", "")
    first = next(r for r in at_level(all_runs(project), "trial") if r.data.metrics["trial"] == 0)
    assert len(project.client.get_metric_history(first.info.run_id, "trial")) == 1


def test_each_study_keeps_its_files(project):
    command = [*add_bowl(project), "search.trials=3", "seed=0"]
    project.run(*command)
    first = trials(project)
    assert "outputs/tune_bowl/random-" in project.run(*command, "search.sampler=random")
    assert trials(project) == first
    project.run(*command, "search.seed=1")
    kept = {file.read_text() for file in project.folder.glob("outputs/tune_bowl/tpe-*/trials.csv")}
    assert kept == {first, trials(project)} != {first}
    project.run(*command, "force=true", status=2, BOWL_SECONDS="soon")
    assert "0 trials run, 3 kept" in project.run(*command)
    assert trials(project) == first
    summary = (project.folder / "outputs/tune_bowl/summary.txt").read_text()
    project.run(*command, "search.test.seed=20")
    kept = [file.read_text() for file in project.folder.glob("outputs/tune_bowl/tpe-*/summary.txt")]
    assert len(kept) == 3
    assert summary in kept


def test_a_search_that_never_worked_is_not_kept(project):
    command = [*add_bowl(project), "search.trials=2", "seed=0"]
    assert "could not convert" in project.run(*command, status=2, BOWL_SECONDS="soon")
    assert "2 complete" in project.run(*command)


def test_help_and_sweeps_do_not_load_optuna(tmp_path):
    program = (
        "import sys; from bornbench.harness.cli import main; main(['--help']); "
        "main(['run', '-m', 'seed=0,1', '--cfg']); sys.exit('optuna' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, check=True)
