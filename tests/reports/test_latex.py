"""Tables go into an article as they are."""

import re
import shutil
import subprocess

import pytest

from bornbench.reports.blocks import ReportTable
from bornbench.reports.estimates import Estimate
from bornbench.reports.formats.latex import as_latex
from bornbench.reports.views import sweep_section
from every_table import every_table
from stores import HOSTILE

from .synthetic import sampler

SUBJECT = "From 60 runs of bornbench on 3 seeds, with experiment=ess, graph.path=my_model.bqm."
WIDE = ReportTable(
    "Wide and long",
    [
        {"sampler": f"parallel_tempering max_updates={row}0000000.0"}
        | {f"ess_per_s_{k}": Estimate(1000 * row + k, 0, 1e5, 2, 3, 1, True) for k in range(7)}
        for row in range(1, 60)
    ],
)


def awkward_tables():
    texts = [HOSTILE, "[1]", "*", "".join(map(chr, range(256))), "W" * 900, "A long note. " * 300]
    for count in 1, 3:
        yield ReportTable(HOSTILE, [{HOSTILE: text, "b": -1.5} for text in texts * count], texts)
    yield WIDE
    yield ReportTable("Small", [{"a": "b"} | {f"c{k}": -1.234e-15 for k in range(9)}])


def test_a_table_has_a_label_a_whole_caption_and_every_cell():
    text = as_latex(WIDE, "my_sweep-means", SUBJECT).decode().replace(r"\allowbreak{}", "")
    assert text.count(r"\label{tab:my_sweep-means}") == 1
    assert r"\caption{Wide and long. From 60 runs" in text
    assert "resizebox" not in text
    assert len(re.findall(r"\(2 of 3\)", text)) == 59 * 7
    sentence = "Word " * 200 + "end"
    assert as_latex(ReportTable("t", [{"a": sentence}])).decode().count("Word") == 200


def test_small_numbers_have_powers_of_ten_and_names_stay_as_typed():
    text = as_latex(ReportTable("t", [{"run": "lr=1e-05", "seconds": 8.84e-5}])).decode()
    assert r"8.84$\times$10\textsuperscript{$-$}\textsuperscript{5}" in text
    assert "lr=1e-05" in text


def test_the_tables_of_one_command_say_what_was_run():
    section = sweep_section([sampler("a", 1, seed) for seed in range(3)], ["ess_worst"], (), ())
    assert "From 3 runs" in section.subject and "graph=dense_glass" in section.subject


@pytest.mark.system
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("options", ["10pt", "12pt", "10pt,twocolumn", "12pt,twocolumn"])
def test_tables_compile_with_nothing_over_the_margins(tmp_path, options):
    tables = every_table() | {f"awkward{k}": each for k, each in enumerate(awkward_tables())}
    lines = [rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}\begin{{document}}"]
    for name, table in tables.items():
        (tmp_path / f"{name}.tex").write_bytes(as_latex(table, name, SUBJECT))
        lines.append(rf"See Table~\ref{{tab:{name}}}.\input{{{name}.tex}}\clearpage")
    (tmp_path / "paper.tex").write_text("\n".join([*lines, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-800:]
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert not re.findall(r"(?:Overfull|.*Float too large|Missing character).*\n.*", log)
    labels = re.findall(r"\\newlabel\{tab:(.*?)\}\{\{(\d+)", (tmp_path / "paper.aux").read_text())
    assert labels == [(name, str(number)) for number, name in enumerate(tables, 1)]
