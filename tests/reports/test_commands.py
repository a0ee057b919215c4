"""Real sweeps, and then their report."""

import shutil

import pandas as pd
import pytest

from bornbench.reports import load_runs
from bornbench.tracking.embedded import local_path
from mlflow_server import MlflowServer

pytestmark = pytest.mark.system


def report(project, monkeypatch):
    from bornbench.harness.cli import main

    monkeypatch.chdir(project.folder)
    assert main(["report", "--output", "out"]) == 0
    return project.folder / "out"


def test_a_parent_has_its_tables_and_a_report_keeps_edits_apart(project, monkeypatch):
    command = [*project.add_probe(), "experiment.mode=ok,other"]
    project.run(*command, "seed=1,2")
    (parent,) = project.runs(parents=True)
    files = local_path(parent.info.artifact_uri)
    names = {file.name for file in files.iterdir()}
    assert {"summary.txt", "means.csv", "paired.csv", "overview.png", "report.html"} <= names

    # With nothing to do, the figure is fetched and not drawn again.
    shutil.rmtree(project.folder / "outputs" / "probe")
    assert "matplotlib" not in project.run(*command, "seed=1,2", PYTHONPROFILEIMPORTTIME="1")
    picture = project.folder / "outputs" / "probe" / "overview.png"
    assert picture.read_bytes() == (files / "overview.png").read_bytes()
    assert "matplotlib" not in project.run(*command[:-1], "seed=9", PYTHONPROFILEIMPORTTIME="1")

    project.write("sweeps/named.yaml", "# @package _global_\nchi: 2\n")
    assert "4 skipped" in project.run(*command, "sweeps=named", "seed=1,2")
    project.write("probe_helper.py", "FACTOR = 200\n")
    project.run(*command, "seed=3,4")
    shutil.rmtree(project.folder / "outputs")
    tables = report(project, monkeypatch).glob("tables/*means.csv")
    found = sorted((file.name[:5], *pd.read_csv(file).value) for file in tables)
    assert found == [("named", 3, 3), ("probe", 3, 3), ("probe", 18), ("probe", 700, 700)]


def test_a_server_gives_the_same_report(project, tmp_path, monkeypatch):
    with MlflowServer(tmp_path / "server") as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
        server.client.create_run("0", run_name="of another project")
        command = [*project.add_probe(), "experiment.mode=ok,raise", "seed=1,2"]
        project.run(*command, status=1)
        project.run("-m", "sweeps=correlation_map", "n=6", "data=uniform,blobs", "workers=1")
        folder = report(project, monkeypatch)
        runs = load_runs("probe")
    assert sorted(runs.state) == ["failed", "failed", "finished", "finished"]
    assert runs.value.sum() == 6
    assert (folder / "figures" / "correlation_map-order_spectra.pdf").exists()
    assert "on purpose" in (folder / "report.html").read_text(encoding="utf-8")
    assert not (project.folder / "mlruns").exists()
