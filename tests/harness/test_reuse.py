"""Which runs are reused, which are done again, and what the command says of it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bornbench.errors import InputError
from bornbench.harness.config.catalogue import PACKAGE, SHIPPED
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.harness.config.sources import modules_of
from bornbench.harness.execution.job import execute
from bornbench.harness.output import save, show_as_latest
from bornbench.reports.archive import Archive
from bornbench.tracking import tags
from mlflow_server import MlflowServer
from stores import MadeUpStore

IDENTITIES = """
import json
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
commands = {"gibbs": "sampler=gibbs", "dcgan": "experiment=turbulence model=dcgan"}
print(json.dumps({k: make_plan(Grid(v.split())).jobs[0].identity for k, v in commands.items()}))
"""
READER = """
from dataclasses import dataclass, field
from pathlib import Path

from bornbench.experiments.result import Result


@dataclass
class Reader:
    text: str = ""
    anything: object = None
    path: Path | None = None
    log: str = ""
    scratch: str = field(default="", metadata={"identity": False})

    def run(self):
        if self.log:
            with open(self.log, "a") as file:
                file.write("ran")
        return Result({"value": 1})
"""
LATE = """
from pathlib import Path

from bornbench.experiments.result import Result


class Late:
    def __init__(self, seed, edit):
        self.seed, self.edit = seed, edit

    def run(self):
        if self.seed == 0:
            Path("late_helper.py").write_text(Path(self.edit + ".txt").read_text())
            return Result({"value": 0})
        from late_helper import VALUE

        return Result({"value": VALUE})
"""


def test_an_identity_follows_the_code_of_its_run_and_no_other(tmp_path):
    copy = tmp_path / "src" / "bornbench"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "conf", "sweeps":
        shutil.copytree(SHIPPED / name, tmp_path / name)

    def identities():
        environment = os.environ | {"PYTHONPATH": str(copy.parent)}
        command = [sys.executable, "-c", IDENTITIES]
        return json.loads(subprocess.check_output(command, env=environment, cwd=tmp_path))

    def append(pattern, text):
        files = list(copy.glob(pattern))
        assert files
        for file in files:
            file.write_text(file.read_text() + text)

    first = identities()
    gibbs = copy / "samplers" / "gibbs.py"
    gibbs.write_text(gibbs.read_text().replace('"""', '"""Reworded. ', 1))
    append("samplers/*.py", "\n# A comment.\n")
    append("samplers/__init__.py", "from bornbench.samplers.vqc import Vqc\n__all__ = []\n")
    for pattern in "reports/**/*.py", "harness/execution/launchers/*.py", "harness/usage.py":
        append(pattern, "CHANGED = 1\n")
    assert identities() == first
    append("generators/**/*networks.py", "CHANGED = 1\n")  # imported only when it trains
    second = identities()
    assert (second["gibbs"], second["dcgan"] == first["dcgan"]) == (first["gibbs"], False)
    append("kernels/block_draws.py", "CHANGED = 1\n")
    assert identities()["gibbs"] != first["gibbs"]


@pytest.mark.parametrize(
    "command",
    [
        "n=4 sampler=gibbs sampler.draws=200",
        pytest.param("experiment=generative model=rbm n=6 train.steps=2", marks=pytest.mark.system),
    ],
)
def test_every_function_that_a_run_calls_is_in_its_identity(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (job,) = make_plan(Grid(command.split())).jobs
    called = set()

    def hear(frame, *_):
        if frame.f_code.co_flags & 1 and not frame.f_code.co_name.startswith("<"):  # a function
            called.add(frame.f_code.co_filename)

    sys.settrace(hear)
    try:
        job.experiment.build().run()
    finally:
        sys.settrace(None)
    ours = {Path(file) for file in called if file.startswith(str(PACKAGE))}
    names = {file.relative_to(PACKAGE.parent).as_posix() for file in ours}
    assert len(names) > 10
    names = set(names) - {"bornbench/cache.py", "bornbench/digests.py"}  # for the import guard
    assert {name for name in names if "/harness/" not in name} <= job.code.keys()


def test_every_way_to_import_is_followed(project, monkeypatch):
    project.write("ways/__init__.py", "from . import registered")
    project.write(
        "ways/part.py",
        "import typing, numpy\nfrom bornbench.samplers import Gibbs\n"
        "if typing.TYPE_CHECKING:\n    import ways.typed\n"
        "def run(kind):\n    from .lazy import a\n    import_module('ways.literal')\n"
        "    importlib.import_module(f'ways.kinds.{kind}')\n",
    )
    for name in "registered", "typed", "lazy", "literal", "unused", "kinds/a":
        project.write(f"ways/{name}.py", "a = 1")
    monkeypatch.syspath_prepend(project.folder)
    names = {module.name for module in modules_of("ways.part:run")}
    expected = {"__init__", "part", "registered", "lazy", "literal", "kinds/a"}
    assert {n for n in names if "bornbench" not in n} == {f"ways/{n}.py" for n in expected}
    assert "bornbench/samplers/gibbs.py" in names
    assert "bornbench/samplers/vqc.py" not in names


@pytest.fixture
def reader(project, monkeypatch):
    project.write("reader.py", READER)
    project.write("experiment/reader.yaml", "_target_: reader.Reader\n")
    project.write("data/a.txt", "1")
    monkeypatch.chdir(project.folder)
    monkeypatch.syspath_prepend(project.folder)

    def job(setting):
        overrides = ["experiment=reader", f"experiment.{setting}"]
        return make_plan(Grid(overrides, [project.folder])).jobs[0]

    return job


@pytest.mark.parametrize(
    "setting",
    [
        "text=data/a.txt",
        "text=data",
        "text='data/*.txt'",
        "anything=[1,[data/a.txt]]",
        "anything={a:{b:data/a.txt}}",
        "path=data",
        "path=.",
    ],
)
def test_a_file_is_an_input_however_it_is_named(reader, setting):
    job = reader(setting)
    save(Path("outputs", "result.txt"), b"")
    assert reader(setting).identity == job.identity
    Path("data/a.txt").write_text("22")
    assert reader(setting).identity != job.identity
    assert "a.txt changed during the sweep" in execute(job, Path("run"), print).error


def test_a_file_counts_by_its_place_in_an_input_folder(reader):
    before = reader("text=data").identity
    Path("data/inner").mkdir()
    Path("data/a.txt").rename("data/inner/a.txt")
    assert reader("text=data").identity != before


@pytest.mark.parametrize("setting", ["text=.", "text=/", "text=" + "x" * 300, "scratch=data"])
def test_other_text_is_no_input(reader, setting):
    assert not reader(setting).inputs


def test_a_part_may_write_to_a_file_that_its_text_names(reader):
    assert execute(reader("log=data/a.txt"), Path("run"), print).error is None


@pytest.mark.system
def test_a_module_that_is_edited_before_its_import_is_not_run(project):
    project.write("late.py", LATE)
    project.write("late_helper.py", "VALUE = 1")
    project.write("comment.txt", "VALUE = 1  # one")
    project.write("code.txt", "VALUE = 2")
    project.write("experiment/late.yaml", "_target_: late.Late\n")
    command = ["-m", "--config-dir", ".", "experiment=late", "seed=0,1", "workers=1"]
    project.run(*command, "experiment.edit=comment")
    output = project.run(*command, "experiment.edit=code", status=1)
    assert "late_helper.py changed during the sweep" in output
    assert [run.data.metrics.get("value") for run in project.runs()] == [0, 1, 0, None]


def test_the_command_says_why_runs_are_done_again_and_keeps_each_summary(project):
    project.write("input.txt", "a")
    command = [*project.add_probe(), "experiment.files=[input.txt]", "seed=1,2"]
    assert "again" not in project.run(*command)
    latest = project.folder / "outputs" / "probe" / "summary.txt"
    first = latest.read_text()

    project.write("probe_helper.py", '"""Doubles."""\n\nFACTOR = (2)  # as before\n')
    next(project.folder.glob("mlruns/artifacts/**/note.txt")).unlink()
    output = project.run(*command)
    assert "1 run is done again: artifacts are missing (note.txt)." in output
    assert "1 finished, 0 failed, 1 skipped" in output

    project.write("probe_helper.py", "FACTOR = 3\n")
    project.write("input.txt", "b")
    reason = "code changed (probe_helper.py), and input files changed (input.txt)."
    assert f"2 runs are done again: {reason}" in project.run(*command)
    kept = {file.read_text() for file in latest.parent.glob("*/summary.txt")}
    assert kept == {first, latest.read_text()} != {first}


@pytest.mark.system
def test_a_server_reuses_runs_while_it_has_their_artifacts(project, tmp_path):
    command = [*project.add_probe(), "seed=range(10)"]
    with MlflowServer(tmp_path / "server") as server:
        project.run(*command, MLFLOW_TRACKING_URI=server.uri)
        next((tmp_path / "server").rglob("note.txt")).unlink()
        output = project.run(*command, MLFLOW_TRACKING_URI=server.uri)
    assert "artifacts are missing (note.txt)" in output
    assert "1 finished, 0 failed, 9 skipped" in output


def test_only_copies_are_replaced_by_the_latest_sweep(tmp_path):
    files = {"summary.txt": "old", "mine.png": "mine", "a/summary.txt": "a", "a/plot.png": "plot"}
    for name, text in (files | {"b/summary.txt": "b"}).items():
        save(tmp_path / name, text.encode())
    show_as_latest(tmp_path / "a", ["summary.txt", "plot.png"])
    show_as_latest(tmp_path / "b", ["summary.txt"])
    top = {file.name: file.read_text() for file in tmp_path.glob("*.*")}
    assert top == {"summary.txt": "b", "mine.png": "mine"}
    below = sorted(file.read_text() for file in tmp_path.glob("*/*"))
    assert below == ["a", "b", "old", "plot"]


def test_runs_share_tables_if_they_agree_in_the_modules_that_both_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made_up = MadeUpStore(tmp_path)
    for seed, (version, sampler, own, scoring) in enumerate(
        [
            ("a", "gibbs", "1", "1"),
            ("b", "mps", "1", "2"),
            ("b", "gibbs", "1", "2"),
            ("c", "mps", "2", "2"),
        ]
    ):
        code = {f"bornbench/{sampler}.py": own, "bornbench/scoring.py": scoring, "numpy": "2"}
        params = {"sampler": sampler, "seed": seed}
        made_up.job("ess", params, {"ess": 1}, own=tags.code_tags(code), code=version)
    sweeps = Archive(made_up.store).sweeps
    assert [[run.params["seed"] for run in each.runs] for each in sweeps] == [
        ["2", "3"],
        ["1"],
        ["0"],
    ]


def pairs(command, *keys):
    def value(config, key):
        group, name = key.split(".")
        return config[group][name]

    cells = list(grid := Grid(command.split()))
    assert len(grid) == len(cells)
    return ["".join(value(cell.config, key) for key in keys) for cell in cells]


@pytest.mark.parametrize(
    ("main", "companion"),
    [
        ("data.path", "data.test_path"),
        ("graph.path", "graph.evidence"),
        ("graph.path", "sampler.path"),
    ],
)
def test_lists_of_files_that_belong_together_are_paired(main, companion):
    keys = main, companion
    assert pairs(f"{companion}=x,y seed=0,1 {main}=a,b", *keys) == ["ax", "ax", "by", "by"]
    assert pairs(f"{main}=a,b {companion}=x", *keys) == ["ax", "bx"]
    assert pairs(f"{main}=a {companion}=x,y", *keys) == ["ax", "ay"]
    with pytest.raises(InputError, match=f"{main} has 3 files and {companion} has 2"):
        Grid([f"{main}=a,b,c", f"{companion}=x,y"])


def test_settings_and_unrelated_files_are_crossed():
    assert len(Grid(["graph.path=a,b,c", "graph.evidence=auto,none"])) == 6
    assert len(Grid(["graph.path=a,b,c", "data.path=x,y"])) == 6
