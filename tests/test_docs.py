import re
from importlib import import_module

import pytest

from bornbench.harness.config.catalogue import SHIPPED
from manual import PAGES, blocks


def test_the_extension_example_runs_and_samples_the_right_distribution(project):
    page = SHIPPED / "docs" / "extending.md"
    project.write("metropolis.py", blocks(page, "python")[0])
    project.write("sampler/metropolis.yaml", blocks(page, "yaml")[0])
    project.run(*blocks(page, "sh")[0].split()[2:])
    assert [run.data.metrics["converged"] for run in project.runs()] == [1, 1, 1]


@pytest.mark.system
def test_the_ansatz_example_runs_beside_ours_and_says_where_its_files_are(project):
    page = SHIPPED / "docs" / "extending.md"
    project.write("star.py", blocks(page, "python")[1])
    project.write("ansatz/star.yaml", blocks(page, "yaml")[1])
    command = blocks(page, "sh")[1].split()[2:]
    project.run(*command)
    runs = project.runs()
    assert sorted(run.data.params.get("ansatz.hub", "") for run in runs) == ["", "0", "3"]
    assert {run.data.metrics["cx_count"] for run in runs} == {10}
    assert len(project.client.get_metric_history(runs[0].info.run_id, "gradient_norm")) > 1

    output = project.run(*command[:-2], "ansatz=star", "ansatz.hub=3")
    folder = re.search(r"Files in (.*): .*circuit.qasm", output)[1]
    assert "cx q[3], q[0];" in (project.folder / folder / "circuit.qasm").read_text()


@pytest.mark.system
def test_the_commands_for_draws_made_elsewhere_run(project):
    project.write("model.uai", "MARKOV 2 2 2 1 2 0 1 4 1 2 5 2")
    for name in "draws.csv", "runs/a.csv", "runs/b.csv":
        project.write(name, "x0,x1,count\n0,0,100\n0,1,200\n1,0,500\n1,1,200\n")
    for line in blocks(SHIPPED / "docs" / "reference" / "draws.md", "sh")[0].splitlines():
        project.run(*line.replace("'", "").split()[2:])
    found = {run.info.run_name.split()[1]: run.data.metrics for run in project.runs()}
    assert found.keys() == {"draws.csv", "a.csv", "b.csv", "gibbs"}
    assert found["a.csv"]["tv"] == pytest.approx(0, abs=1e-12)
    assert found["a.csv"]["beta_eff"] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    "name", ["circuits", "data", "experiments", "fields", "generators", "metrics", "samplers"]
)
def test_every_exported_name_is_there(name):
    package = import_module(f"bornbench.{name}")
    assert [getattr(package, each).__name__ for each in dir(package)] == sorted(package.__all__)


def test_the_named_sweep_example_is_valid(project):
    project.write("sweeps/mine.yaml", blocks(SHIPPED / "docs" / "sweeps.md", "yaml")[0])
    output = project.run("-m", "--config-dir", ".", "sweeps=mine", "--cfg", "job")
    assert output.count("beta: 0.5") == 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.mark.system
def test_the_example_back_end_and_generator_run(project):
    examples = blocks(SHIPPED / "docs" / "extending.md", "python")
    for group, name in ("backend", "Reference"), ("model", "Coins"):
        project.write(f"my_{group}.py", next(text for text in examples if f"class {name}" in text))
        project.write(f"{group}/mine.yaml", f"_target_: my_{group}.{name}")
    project.run("--config-dir", ".", "n=3", "sampler=amplitude", "backend=mine")
    assert project.runs()[0].data.metrics["verified"] == 1
    assert "mmd2_test" in project.run("--config-dir", ".", "experiment=generative", "model=mine")
