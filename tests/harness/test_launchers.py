"""Choosing a launcher, and the parts of running on one that need no cluster."""

import re
import sys
from dataclasses import replace

import pytest

from bornbench.errors import InputError
from bornbench.harness.catalogue import SHIPPED
from bornbench.harness.composer import Grid
from bornbench.harness.executor import Started
from bornbench.harness.job import Outcome
from bornbench.harness.launchers.executors import launched
from bornbench.harness.launchers.ledger import Ledger
from bornbench.harness.launchers.node import Node
from bornbench.harness.launchers.orders import Order, Refusal
from bornbench.harness.live import Update
from bornbench.harness.plan import make_plan
from clusters import stand_in_slurm

SLURM = "hydra/launcher=submitit_slurm"


@pytest.fixture
def submitit():
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")


@pytest.fixture
def sweep(project):
    page = (SHIPPED / "docs" / "clusters.md").read_text(encoding="utf-8")
    project.write("sweeps/mine.yaml", re.search("```yaml\n(.*?)```", page, re.DOTALL)[1])
    return lambda *overrides: Grid(["sweeps=mine", *overrides], [project.folder])


def test_the_command_line_wins_over_a_sweeps_launcher(submitit, sweep):
    launcher = sweep("hydra.launcher.mem_gb=2").launcher
    assert (launcher.name, launcher.given) == ("submitit_slurm", {"partition": "cpu", "mem_gb": 2})
    assert sweep("hydra/launcher=basic").launcher.given == {}


def test_a_missing_extra_gives_the_command(sweep, monkeypatch):
    monkeypatch.setitem(sys.modules, "hydra_plugins.hydra_submitit_launcher.config", None)
    monkeypatch.setattr("bornbench.harness.launchers.choice.resolve_name", __import__)
    with pytest.raises(InputError, match=re.escape("pip install '.[slurm]'")):
        sweep()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("hydra/launcher=ray_aws", "ray up"),
        ("hydra/launcher=slurm", "Valid: ray, submitit_slurm"),
        ("hydra/launcher=basic,joblib", "one value"),
        ("hydra.launcher.partition=a", "no launcher"),
        ("hydra/launcher=joblib hydra.launcher.n_jobs=many", "n_jobs=many is not valid"),
        ("hydra/launcher=joblib hydra.launcher.njobs=2", "Did you mean n_jobs"),
    ],
)
def test_a_bad_choice_is_explained(overrides, message):
    with pytest.raises(InputError, match=message):
        Grid(overrides.split())


@pytest.mark.parametrize(
    ("overrides", "workers"),
    [("hydra/launcher=basic", 1), ("hydra/launcher=joblib hydra.launcher.n_jobs=3", 3)],
)
def test_hydras_local_launchers_use_this_machines_workers(overrides, workers):
    assert launched(make_plan(Grid(overrides.split())).options)._workers == workers


@pytest.mark.parametrize(
    ("overrides", "gpu", "flags"),
    [
        ("", False, ["time=120", "cpus-per-task=1"]),
        ("hydra.launcher.partition=long", True, ["time=1440", "gpus-per-node=1"]),
        ("hydra.launcher.partition=long time_limit=172800", False, ["time=2890"]),
        ("hydra.launcher.timeout_min=2", False, ["time=2", "signal=USR2@12"]),
    ],
)
def test_slurm_is_asked_for_what_the_jobs_need(
    submitit, tmp_path, monkeypatch, overrides, gpu, flags
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", stand_in_slurm(tmp_path / "slurm"))
    command = [SLURM, "hydra.launcher.setup=[exit]", *overrides.split()]
    launched(make_plan(Grid(command)).options)._scheduler.launch(None, [0], gpu)
    asked = re.findall("#SBATCH --(.*)", (tmp_path / "slurm" / "100.script").read_text())
    assert set(flags) <= set(asked)
    assert any("gpus" in flag for flag in asked) == gpu


def test_a_job_that_is_tried_again_is_told_once(tmp_path):
    ledger = Ledger()
    ledger.add("job", tmp_path / "job")
    for steps in [1, 2], [1, 2, 3]:
        ledger.hear(0, Started(1.0))
        ledger.hear(0, Update(steps[-1], 3, [("loss", step, 0.5) for step in steps]))
    ledger.hear(0, Outcome())
    started, first, second, outcome = (message for _, message in ledger.take_news(busy=False))
    assert (started, outcome) == (Started(1.0), Outcome())
    assert [step for _, step, _ in first.points + second.points] == [1, 2, 3]


def test_a_refusal_waits_for_the_jobs_under_way(tmp_path):
    ledger = Ledger()
    ledger.add("job", tmp_path / "job")
    ledger.hear(0, Refusal("Other code."))
    assert ledger.take_news(busy=True) == []
    with pytest.raises(InputError, match="Other code"):
        ledger.take_news(busy=False)


def test_a_node_runs_neither_other_source_nor_other_files(tmp_path):
    [job] = make_plan(Grid([])).jobs
    order = Order.of(job, None)
    assert Node().refusal(order) is None
    other = replace(order, fingerprint={**order.fingerprint, "bornbench's source": "0"})
    assert "bornbench's source is" in Node().refusal(other).reason

    (tmp_path / "model.uai").write_text("other")
    job = replace(job, inputs={str(tmp_path / "model.uai"): "0"})
    [[outcome]] = Node().run(order, job, tmp_path / "scratch")
    assert "model.uai differs" in outcome.error
