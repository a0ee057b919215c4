import re

import pytest

from bornbench.harness.catalogue import SHIPPED

PAGES = [SHIPPED / "README.md", *sorted((SHIPPED / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_extension_example_runs_and_samples_the_right_distribution(project):
    page = SHIPPED / "docs" / "extending.md"
    project.write("metropolis.py", blocks(page, "python")[0])
    project.write("sampler/metropolis.yaml", blocks(page, "yaml")[0])
    project.run(*blocks(page, "sh")[0].split()[2:])
    assert [run.data.metrics["converged"] for run in project.runs()] == [1, 1, 1]


def test_the_named_sweep_example_is_valid(project):
    project.write("sweeps/mine.yaml", blocks(SHIPPED / "docs" / "sweeps.md", "yaml")[0])
    output = project.run("-m", "--config-dir", ".", "sweeps=mine", "--cfg", "job")
    assert output.count("beta: 0.5") == 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
