"""Every command and Python example in the docs, run in a folder that holds the files they name."""

import shlex
import subprocess
import sys

import numpy as np
import pytest

from manual import PAGES, blocks
from project import Project

pytestmark = pytest.mark.system

# A command that has one of these words would take minutes, so it runs with less to do.
SHORTER = {
    "sweeps=support_mismatch": "experiment.target_gates=140 experiment.qcli_goal=0.04,0.15",
    "sweeps=turbulence_quick": "train.steps=20",
    "sweeps=map_check": "n=5 seed=0 experiment.rivals=[mixture] train.steps=50",
    "sweeps=tune_rbm": "search.trials=2 search.test=null train.steps=200",
    "sweeps=generators": "train.steps=20 model=autoregressive,chow_liu,replay",
    "experiment=generative": "train.steps=100",
    "model=iqp_published": "train.steps=20 model.latent_steps=2",
    "compare": "--cfg=job",  # only planned: tests/harness/test_compare.py runs it
    # Only planned here. The launchers' own tests run on clusters that they set up.
    "hydra/launcher=ray": "--cfg=job",
}
# Each of these has a test of its own, which starts a browser or checks the example's results.
TESTED_ELSEWHERE = {"ui", "paper", "--config-dir"}


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    split = (shlex.split(line, comments=True) for line in lines)
    return [
        words[1:]
        for words in split
        if words[:1] == ["bornbench"] and not TESTED_ELSEWHERE & set(words)
    ]


def shortened(words):
    extra = [each for word in words for each in SHORTER.get(word, "").split()]
    by_key = {word.partition("=")[0]: word for word in [*words, *extra]}
    return list(by_key.values())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One for all pages, so that a run which several of them ask for is done once."""
    project, rng = Project(tmp_path_factory.mktemp("docs")), np.random.default_rng(0)

    def table(name, rows, header=""):
        project.write(name, "")
        np.savetxt(project.folder / name, rows, "%g", ",", header=header, comments="")

    ring = "".join(f"2 {i} {(i + 1) % 6}\n" for i in range(6))
    for name in "model.uai", "models/a.uai", "models/b.uai":
        project.write(name, f"MARKOV\n6\n{'2 ' * 6}\n6\n{ring}" + "4 2 1 1 2\n" * 6)
    smoke = "variable smoke { type discrete [ 2 ] { yes, no }; }\n"
    project.write("asia.bif", smoke + "probability ( smoke ) { table 0.5, 0.5; }\n")
    project.write("qaoa.qasm", 'OPENQASM 2.0; include "qelib1.inc"; qreg q[6]; h q;')
    project.write("G11.txt", "4 4\n1 2 1\n2 3 -1\n3 4 1\n4 1 1\n")
    for name in "a b bits draws mine runs/a runs/b shots shots/a shots/b test train".split():  # noqa: SIM905
        table(f"{name}.csv", (rng.random((600, 1)) < 0.5) ^ (rng.random((600, 6)) < 0.2))

    t, y, x = np.mgrid[:130, :16, :16]
    speed = 2 + np.sin(x / 3 - t / 9) * np.cos(y / 4)
    for name in "flow.npy", "speed.npy":
        np.save(project.folder / name, speed)
    for time in range(40):
        plane = np.column_stack([each[time].ravel() for each in (x, y, speed)])
        rows = [np.column_stack([plane[:, :2], np.full(256, z), plane[:, 2]]) for z in (0, 1)]
        table(f"wake/frame{time}.csv", np.concatenate(rows), "x,y,z,speed")
    return project.folder


def _name(page):
    return page.stem


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=_name)
def test_the_commands_run(page, folder):
    for words in commands(page):
        command = [sys.executable, "-c", "from bornbench.harness.cli import main; exit(main())"]
        done = subprocess.run([*command, *shortened(words)], cwd=folder, capture_output=True)
        assert done.returncode == 0, f"{words}\n{done.stdout.decode()}\n{done.stderr.decode()}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=_name)
def test_the_python_examples_run(page, folder):
    script = "\n".join(blocks(page, "python"))
    if "bornbench.reports" in script:
        test_the_commands_run(page, folder)
    else:
        script += "\nimport sys; assert not {'hydra', 'mlflow', 'optuna'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
