"""What `bornbench report` and `bornbench paper` write, and what they leave alone."""

import csv
from pathlib import Path

import pytest

from bornbench.errors import InputError
from bornbench.harness import paper
from bornbench.harness.cli import main
from bornbench.harness.report import replace_files
from bornbench.reports.papers import PAPERS
from stores import HOSTILE


def contents(folder):
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def test_users_text_stays_text_and_numbers_keep_their_digits(made_up):
    made_up.hostile_sweep()
    assert main(["report", "--output", "out"]) == 0
    files = contents(Path("out"))
    page = files["report.html"].decode()
    assert "<img src=x" not in page
    assert "&lt;img src=x" in page
    assert "could not be" not in page
    assert {Path(name).suffix for name in files} == {".html", ".csv", ".tex", ".png", ".pdf"}
    assert all(name.isascii() and " " not in name and ".." not in name for name in files)

    (name,) = (name for name in files if name.endswith("means.csv"))
    rows = {
        row["sampler"]: row for row in csv.DictReader(files[name].decode("utf-8-sig").splitlines())
    }
    assert set(rows) == {"gibbs", "_mine", f"'{HOSTILE}"}
    # Of 50, 51 and 52, the first is from a run that failed.
    assert float(rows["gibbs"]["ess high95"]) == pytest.approx(51.5 + 12.706204736175 / 2, 1e-12)
    assert [rows["gibbs"][key] for key in ("ess count", "ess of", "runs")] == [
        "2",
        "3",
        "2 unverified, 1 failed",
    ]
    assert (rows["_mine"]["ess"], rows["_mine"]["runs"]) == ("", "1 failed, +1 errored, +1 killed")
    assert r"\$\textbackslash{}frac\{\$ \&\%\#\_" in files[
        name.replace(".csv", ".tex")
    ].decode().replace(r"\allowbreak{}", "")


def test_a_report_replaces_and_removes_only_its_own_files(tmp_path):
    first = {"report.html": b"1", "tables/a.csv": b"1", "tables/b.csv": b"1", "tables/c.csv": b"1"}
    replace_files(tmp_path, first)
    (tmp_path / "tables/mine.csv").write_bytes(b"mine")
    (tmp_path / "tables/c.csv").write_bytes(b"edited")
    replace_files(tmp_path, {"report.html": b"2", "tables/a.csv": b"2"})
    kept = {"tables/mine.csv": b"mine", "tables/c.csv": b"edited"}
    assert contents(tmp_path) == {"report.html": b"2", "tables/a.csv": b"2"} | kept
    for name in kept:
        with pytest.raises(InputError, match="nothing was written"):
            replace_files(tmp_path, {"report.html": b"3", name: b"3"})
    assert contents(tmp_path) == {"report.html": b"2", "tables/a.csv": b"2"} | kept


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("report", "There are no runs"),
        ("report --output file", "is a file"),
        ("paper", "Name a paper: mrf or iqp"),
        ("paper mfr", "Did you mean mrf"),
        ("paper mrf n=4", "would change the paper's sweeps"),
        ("paper mrf workers=0", "workers"),
    ],
)
def test_bad_commands_say_why_and_leave_nothing(tmp_path, monkeypatch, capsys, command, message):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert list(Path().iterdir()) == [Path("file")]


def test_a_paper_says_how_long_it_takes_and_outlives_a_failed_sweep(made_up, monkeypatch, capsys):
    def run_sweep(grid):
        if grid.name == "amplitude":
            raise MemoryError
        made_up.job(f"after {grid.name}", {}, {"ess": 1})
        return 0

    monkeypatch.setattr(paper, "make_plan", lambda grid: grid)
    monkeypatch.setattr(paper, "run_sweep", run_sweep)
    assert main(["paper", "mrf"]) == 1
    printed = capsys.readouterr()
    assert PAPERS["mrf"].duration in printed.out.splitlines()[0]
    assert "Not every run finished in: amplitude." in printed.err
    assert "after as_published" in Path("outputs/report/report.html").read_text(encoding="utf-8")
