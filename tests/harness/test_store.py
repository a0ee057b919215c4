"""The rows that we write are MLflow's own, and what the first release stored still opens."""

import math
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from bornbench.checkpoint import Checkpoint, checkpoints_in
from bornbench.errors import InputError
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.identity import user_code
from bornbench.harness.config.plan import make_plan
from bornbench.harness.execution.recorder import Parent, Recorder, _is_valid_name
from bornbench.tracking import Store, embedded
from bornbench.tracking.sqlite_tracking import _COLUMNS, SqliteTracking
from bornbench.tracking.tracking import IDENTITY_TAG, OWNER_TAG, ClientTracking
from fragile import local_artifact

RELEASED = Path(__file__).with_name("released")


def store_in(folder, monkeypatch):
    folder.mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    return Store()


def rows_left_by(tracking, store):
    experiment = tracking.experiment("sweep", f"{store.embedded.artifact_root}/sweep")
    assert tracking.experiment("sweep", None) == experiment
    tags = {"mlflow.user": "me", IDENTITY_TAG: "i", OWNER_TAG: "o"}
    run = tracking.create(experiment, "it's a run", 1000, tags)
    tracking.set_params(run, {"a.b": "1", "long": "x" * 7000})
    for _ in range(2):
        tracking.log(run, 2000, [("curve", 5, 1.0), ("curve", 2, 9.0), ("nan", 0, math.nan)], {})
    tracking.log(
        run, 3000, [("curve", 3, 7.0), ("low", 0, -math.inf)], {"t": "é" * 9000}, "FINISHED"
    )
    assert tracking.latest(IDENTITY_TAG, {"i"})["i"].metrics["curve"] == 1
    assert [each.id for each in tracking.find({OWNER_TAG: "o"})] == [run.id]
    rows = {}
    for table, columns in _COLUMNS.items():
        kept = [f'"{c}"' for c in columns.split() if c not in ("creation_time", "last_update_time")]
        found = sorted(map(repr, store.embedded.query(f"SELECT {', '.join(kept)} FROM {table}")))
        rows[table] = [
            r.replace(run.id, "").replace(store.embedded.artifact_root, "") for r in found
        ]
    return rows


def test_our_rows_equal_those_of_mlflows_client(tmp_path, monkeypatch):
    ours = store_in(tmp_path / "ours", monkeypatch)
    assert isinstance(ours.tracking, SqliteTracking), "MLflow's tables have changed"
    theirs = store_in(tmp_path / "theirs", monkeypatch)
    assert rows_left_by(ours.tracking, ours) == rows_left_by(ClientTracking(theirs.client), theirs)


def test_tables_that_we_do_not_know_are_left_to_mlflow(tmp_path, monkeypatch):
    store = store_in(tmp_path, monkeypatch)
    store.embedded.prepare()
    store.embedded.query("ALTER TABLE runs ADD COLUMN novelty TEXT")
    assert isinstance(store.tracking, ClientTracking)


def test_a_store_of_another_revision_is_not_written_behind_mlflows_back(tmp_path, monkeypatch):
    store = store_in(tmp_path, monkeypatch)
    store.embedded.prepare()
    store.embedded.query("UPDATE alembic_version SET version_num = 'ffffffffffff'")
    with pytest.raises(InputError, match="schema"):
        store.finished(["an identity"])


@pytest.mark.parametrize("name", ["a/b c:d-é.1", "a[0]", "", ".", "a//b", "../a", "/a", "x" * 251])
def test_metric_names_follow_mlflows_rules(name):
    from mlflow.exceptions import MlflowException
    from mlflow.utils.validation import _validate_metric

    try:
        _validate_metric(name, 1.0, 0, 0)
    except MlflowException:
        assert not _is_valid_name(name)
    else:
        assert _is_valid_name(name)


def test_what_the_first_release_stored_opens_whole(project, monkeypatch):
    (project.folder / "mlruns").mkdir()
    with closing(sqlite3.connect(project.folder / "mlruns" / "mlflow.db")) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.executescript((RELEASED / "store.sql").read_text())
    project.run(*project.add_probe())
    (parent,), (finished, failed, killed, new) = project.runs(parents=True), project.runs()
    statuses = [run.info.status for run in (parent, finished, failed, killed, new)]
    assert statuses == ["KILLED", "FINISHED", "FAILED", "KILLED", "FINISHED"]
    assert finished.data.params["seed"] == "3"
    assert finished.data.metrics == {"value": 6, "loss": 1, "live": 1 / 3}
    history = project.client.get_metric_history(finished.info.run_id, "loss")
    assert [point.value for point in history] == [3, 2, 1]
    assert "on purpose" in failed.data.tags["bornbench.error"]
    place = project.folder / "mlruns" / "artifacts" / "probe" / finished.info.run_id / "artifacts"
    assert local_artifact(finished, "") == place
    identity = finished.data.tags[IDENTITY_TAG]
    assert (
        store_in(project.folder, monkeypatch).finished({identity})[identity].metrics["value"] == 6
    )
    with checkpoints_in(RELEASED):
        assert Checkpoint("checkpoint").load()["weights"].tolist() == [0.5, 1.5]


def test_where_an_input_file_lies_is_no_part_of_a_run(project, monkeypatch):
    def identities(paths):
        return [job.identity for job in make_plan(Grid(["graph=file", f"graph.path={paths}"])).jobs]

    monkeypatch.chdir(project.folder)
    project.write("a/model.uai", "MARKOV 1 2 1 1 0 2 1 2")
    shutil.copytree("a", "b")
    shutil.copy("a/model.uai", "a/other.uai")
    first = identities("a/model.uai")
    assert first == identities(project.folder / "a" / "model.uai") == identities("b/model.uai")
    assert identities("a/model.uai,b/../a/model.uai") == first
    assert len(set(identities("a/model.uai,b/model.uai,a/other.uai"))) == 3


@pytest.mark.parametrize("cache", ["", "a file/cache"])
def test_a_user_with_no_name_and_no_cache_can_log(tmp_path, monkeypatch, cache):
    def nobody(*_):
        raise KeyError

    def make_store(_command, cwd, **_):
        shutil.copyfile(made.database, Path(cwd, "empty.db"))
        return subprocess.CompletedProcess([], 0)

    made = store_in(tmp_path / "first", monkeypatch).embedded
    made.prepare()
    store = store_in(tmp_path / "work", monkeypatch)
    Path("a file").touch()
    for name in "HOME", "LOGNAME", "USER", "LNAME", "USERNAME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", cache)
    monkeypatch.setattr(pytest.importorskip("pwd"), "getpwuid", nobody)
    monkeypatch.setattr(embedded, "subprocess", SimpleNamespace(run=make_store))
    assert Recorder(store, Parent("sweep", "name", "identity"), 1, "owner").parent_run
    assert sorted(file.name for file in Path().iterdir()) == ["a file", "mlruns"]


def test_a_shadowed_copy_of_bornbench_is_no_part_of_a_run(project, monkeypatch):
    project.write("mine.py", "from bornbench.progress import report")
    project.write("bornbench/progress.py", "")
    monkeypatch.setattr("sys.path", [*sys.path, str(project.folder)])
    assert list(user_code("mine.Experiment")) == [project.folder / "mine.py"]
