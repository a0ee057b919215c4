"""Whatever is logged comes back, from a file and from a server on PostgreSQL."""

import gc
import math
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp

import pytest

from bornbench.errors import InputError
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.identity import user_code
from bornbench.harness.config.plan import make_plan
from bornbench.harness.execution.recorder import Parent, Recorder
from bornbench.reports import load_runs
from bornbench.reports.archive import Archive
from bornbench.tracking import Store, client
from bornbench.tracking.reading import read_records
from bornbench.tracking.tags import CODE_TAG, IDENTITY_TAG, SWEEP_TAG
from fragile import add_fragile, all_runs, assert_whole, ending, lines, statuses, until
from mlflow_server import MlflowServer, postgres


def store_in(folder, monkeypatch):
    folder.mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    return Store()


@pytest.fixture(scope="module")
def _postgres_server(tmp_path_factory):
    with postgres() as database, MlflowServer(tmp_path_factory.mktemp("pg"), database) as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.system)])
def store(request, project, monkeypatch):
    """Of the project's folder, and empty."""
    if request.param == "postgres":
        server = request.getfixturevalue("_postgres_server")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
        for run in all_runs(server.client):
            server.client.delete_run(run.info.run_id)
    return store_in(project.folder, monkeypatch)


def test_odd_keys_and_long_texts_come_back(store):
    names = ["a/b c:d-é.1", "a[0]", "a(0)", "", ".", "a//b", "../a", "/a", "x" * 251, "x" * 252]
    texts = {"long": "é" * 9000, "nul": "a\0b", "not utf-8": "\udcff", "a+b": 'it\'s "so"'}
    tracking = store.tracking
    run = tracking.create("0", "n" * 300, 1, texts)
    points = [(name, 0, float(number)) for number, name in enumerate(names)]
    for _ in range(2):
        tracking.log(run, 2, [*points, ("nan", 0, math.nan)], {}, "FINISHED", texts)
    (found,) = store.find({"a+b": texts["a+b"]})
    assert found.metrics == {name: value for name, _, value in points}
    assert found.params == texts | {"long": "é" * 6000, "nul": r"a\x00b", "not utf-8": r"\udcff"}
    assert (found.name, found.tags["long"]) == ("n" * 250, "é" * 8000)
    assert len(store.client.get_metric_history(run.id, names[0])) == 1
    assert not store.find({"a+b": "it's"})


@pytest.mark.parametrize("wanted", [1, 9, 12, 90])
def test_every_page_of_experiments_and_of_runs_is_read(store, monkeypatch, wanted):
    monkeypatch.setattr(client, "_PAGE", 3)
    monkeypatch.setattr(client, "_RUNS_PER_QUERY", 2)
    tracking = store.tracking
    for number in range(22):
        experiment = tracking.experiment(f"page {number % 7}", None)
        own = {IDENTITY_TAG: str(number % 11), SWEEP_TAG: "s", CODE_TAG: "c"}
        tracking.set_status(tracking.create(experiment, "run", number, own), "FINISHED")
    found = store.latest(IDENTITY_TAG, set(map(str, range(wanted))))
    latest = {str(number): number + 11 for number in range(min(wanted, 11))}
    assert {identity: run.started for identity, run in found.items()} == latest
    assert [run.started for run in read_records(store)] == list(range(22))


@pytest.mark.system
def test_a_hundred_input_files_and_an_odd_metric_lose_no_result(project, store):
    files = [f"frames/{'a long name ' * 8}{number}.txt" for number in range(100)]
    for file in files:
        project.write(file, file)
    command = [*project.add_probe(), f"experiment.files={files},{files[1:]}"]
    command.append("experiment.mode=odd_name")
    first, again = project.run(*command), project.run(*command)
    assert first.split("2 finished, 0 failed")[0] == again.split("0 finished, 0 failed, 2 sk")[0]
    runs = load_runs()
    assert (list(runs["a[0]"]), list(runs["b(1)"])) == ([1, 1], [3, 3])
    project.write(files[0], "edited")
    assert "1 finished, 0 failed, 1 skipped" in project.run(*command)


@pytest.mark.system
@pytest.mark.parametrize("victim", ["run", "parent", "experiment"])
def test_a_deletion_during_a_sweep_loses_no_result(project, store, victim):
    process = project.start(*add_fragile(project), "experiment.mode=wait", "seed=range(4)")
    until(lambda: store.exists and statuses(store.client) == {"RUNNING": 3})
    parent, job, _ = sorted(all_runs(store.client), key=lambda run: IDENTITY_TAG in run.data.tags)
    if victim == "experiment":
        store.client.delete_experiment(job.info.experiment_id)
    else:
        store.client.delete_run((job if victim == "run" else parent).info.run_id)
    project.write("go", "")
    assert "4 finished, 0 failed" in ending(process)

    def artifact(run, name):
        return Path(store.client.download_artifacts(run.info.run_id, "", mkdtemp(dir="."))) / name

    assert_whole(store.client, 4, artifact)
    assert len(lines(project, "computed.txt")) == 4
    (sweep,) = Archive(store).sweeps
    assert (len(sweep.runs), sweep.absent, bool(sweep.parent)) == (4, 0, True)


def test_a_store_of_another_revision_is_refused_with_the_fix(tmp_path, monkeypatch):
    store = store_in(tmp_path, monkeypatch)
    store.embedded.prepare()
    with closing(sqlite3.connect(store.embedded.database)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'ffffffffffff'")
    with pytest.raises(InputError, match="mlflow db upgrade"):
        read_records(store)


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

    store = store_in(tmp_path / "work", monkeypatch)
    Path("a file").touch()
    for name in "HOME", "LOGNAME", "USER", "LNAME", "USERNAME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", cache)
    monkeypatch.setattr(pytest.importorskip("pwd"), "getpwuid", nobody)
    assert Recorder(store, Parent("sweep", "name", "identity"), 1, "owner").parent_run
    assert sorted(file.name for file in Path().iterdir()) == ["a file", "mlruns"]


def test_a_shadowed_copy_of_bornbench_is_no_part_of_a_run(project, monkeypatch):
    project.write("mine.py", "from bornbench.progress import report")
    project.write("bornbench/progress.py", "")
    monkeypatch.setattr("sys.path", [*sys.path, str(project.folder)])
    assert list(user_code("mine.Experiment")) == [project.folder / "mine.py"]


def test_reading_a_store_leaves_a_notebooks_garbage_collector_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gc.unfreeze()
    assert not Store().find({})
    assert not gc.get_freeze_count()
