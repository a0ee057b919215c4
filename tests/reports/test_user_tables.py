"""Tables of the user's own, from the example in the docs."""

import shlex
import sys
from statistics import fmean

import pandas as pd
import pytest

from bornbench.errors import InputError
from bornbench.harness.cli import main
from bornbench.harness.config.catalogue import SHIPPED
from bornbench.harness.config.tables import load_tables, register_tables
from bornbench.reports import TABLES, Run, summarise
from bornbench.reports.formats.spreadsheet import as_csv
from manual import blocks

RUNS = [Run("a", {"seed": str(seed)}, {"value": seed}) for seed in range(2)]


@pytest.fixture(autouse=True)
def _forget_tables(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    yield
    register_tables([])
    for name in "cost", "own_table":
        sys.modules.pop(name, None)


def example(language):
    return next(
        each
        for each in blocks(SHIPPED / "docs/extending.md", language)
        if "cost" in each and ("table" in each.lower() or "cost.cost" in each)
    )


def add(project, body, name="mine", config="_target_: own_table.make"):
    header = "import numpy as np\nfrom bornbench.reports import ReportTable\n"
    project.write("own_table.py", f"{header}def make(runs):\n    return {body}\n")
    project.write(f"table/{name}.yaml", config)
    register_tables([project.folder])


def test_the_example_shows_everywhere_and_a_store_alone_imports_nothing(project, monkeypatch):
    project.write("cost.py", example("python"))
    project.write("table/cost.yaml", example("yaml"))
    run, report = (shlex.split(line)[1:] for line in example("sh").splitlines())
    assert "What an update buys" in project.run(*run[1:], "workers=1")

    monkeypatch.chdir(project.folder)
    monkeypatch.syspath_prepend(project.folder)
    folder = project.folder / "outputs" / "report"
    assert main(["report"]) == 0
    assert "cost" not in sys.modules
    assert "cost is not built in" in (folder / "report.html").read_text("utf-8")
    assert list(folder.glob("tables/*means.csv"))

    assert main(report) == 0
    (csv,) = folder.glob("tables/*cost.csv")
    for file in folder / "report.html", csv.with_suffix(".tex"):
        assert "What an update buys" in file.read_text("utf-8")
    logged = [each.data for each in project.runs()]
    expected = [
        fmean(each.metrics["ess_per_update"] for each in logged if each.params["sampler"] == name)
        for name in ("gibbs", "block_gibbs")
    ]
    assert list(pd.read_csv(csv)["ESS per update"]) == pytest.approx(expected)


def test_numpy_cells_are_numbers_and_text_is_inert(project):
    add(project, "[ReportTable('t', [{1: np.float32(0.5), 'b': '=1+1', 'c': len(runs)}])]")
    assert "own_table" not in sys.modules
    assert as_csv(TABLES["mine"](RUNS)[0]) == b"1,b,c\r\n0.5,'=1+1,2\r\n"


@pytest.mark.parametrize("body", ["1 / 0", "None", "[{'a': 1}]", "[ReportTable('t', [[1]])]"])
def test_a_table_that_fails_leaves_its_error(project, body):
    add(project, body)
    assert "The table mine failed" in summarise(RUNS, [], ["mine"])


@pytest.mark.parametrize("config", ["", "[", "_target_: absent.make", "_target_: own_table.absent"])
def test_a_bad_target_is_refused(project, config):
    add(project, "[]", config=config)
    with pytest.raises(InputError, match=r"mine\.yaml needs"):
        load_tables(["mine"])


@pytest.mark.parametrize("name", ["hardness", "means", "a b"])
def test_a_name_that_is_taken_or_odd_is_refused(project, name):
    with pytest.raises(InputError, match="Rename"):
        add(project, "[]", name)
