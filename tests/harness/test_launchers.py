"""Choosing a launcher, and the parts of running on one that need no cluster."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from bornbench.errors import InputError
from bornbench.harness.config.catalogue import SHIPPED
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.harness.execution.executor import Started
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.launchers.executors import launched
from bornbench.harness.execution.launchers.ledger import Ledger
from bornbench.harness.execution.launchers.mailbox import Mailbox
from bornbench.harness.execution.launchers.node import Node
from bornbench.harness.execution.launchers.orders import Order, Refusal, wants_gpu
from bornbench.harness.execution.live import Update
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
    monkeypatch.setattr("bornbench.harness.execution.launchers.choice.resolve_name", __import__)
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


@pytest.fixture
def slurm(submitit, tmp_path, monkeypatch):
    """Makes executors whose workers stay in the queue."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", stand_in_slurm(tmp_path / "slurm"))
    command = [SLURM, "hydra.launcher.setup=['exec sleep 100']"]
    return lambda *overrides: launched(make_plan(Grid([*command, *overrides])).options)


@pytest.fixture
def job():
    return make_plan(Grid([])).jobs[0]


def test_a_queue_that_does_not_move_is_explained(slurm, job, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("bornbench.harness.execution.launchers.ledger._SECONDS_BEFORE_A_NOTE", 0)
    monkeypatch.setenv("LIVE_STATE", "PENDING QOSMaxWallDurationPerJobLimit")
    with slurm() as executor:
        executor.submit(job, tmp_path / "job")
        assert executor.collect() == executor.collect() == []
    assert "Slurm's reason: QOSMaxWallDurationPerJobLimit" in capsys.readouterr().err
    assert not (tmp_path / "outputs" / "submitit").stat().st_mode & 0o077


def test_a_flag_that_would_run_a_worker_twice_is_refused(slurm):
    with pytest.raises(InputError, match="Remove requeue"):
        slurm("+hydra.launcher.additional_parameters.requeue=true")


def test_submitit_local_keeps_the_users_gpu_and_names_what_it_ignores(
    submitit, monkeypatch, capsys
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    plan = make_plan(Grid(["hydra/launcher=submitit_local", "hydra.launcher.mem_gb=1"]))
    assert launched(plan.options)._scheduler.environment == {"CUDA_VISIBLE_DEVICES": "3"}
    assert "mem_gb" in capsys.readouterr().err


def test_a_dismissed_worker_gives_up_its_order_despite_an_old_listing(tmp_path, monkeypatch):
    mailbox = Mailbox(tmp_path / "mailbox")
    mailbox.create()
    mailbox.desk(7).mkdir()
    for ticket in 10, 9:
        mailbox.post(ticket, "order")
    assert mailbox.take(7) == (9, "order")
    listings = [Path.iterdir, lambda _: []]
    monkeypatch.setattr(Path, "iterdir", lambda folder: listings.pop()(folder))
    assert mailbox.dismiss(7) == [9]
    assert mailbox.take(7) is None
    assert mailbox.withdraw(10)


@pytest.mark.parametrize("model", ["iqp", "iqp_published"])
def test_only_a_local_run_needs_the_gpu_when_it_is_planned(submitit, monkeypatch, model):
    absent = SimpleNamespace(__version__="0", cuda=SimpleNamespace(is_available=lambda: False))
    experiment = "generative" if model == "iqp" else "turbulence"
    command = [f"experiment={experiment}", f"model={model}", "device=cuda"]
    [job] = make_plan(Grid([*command, SLURM])).jobs
    assert wants_gpu(job)
    monkeypatch.setitem(sys.modules, "torch", absent)
    for launcher in [], ["hydra/launcher=submitit_local"]:
        with pytest.raises(InputError, match="finds no CUDA GPU"):
            make_plan(Grid([*command, *launcher]))


def test_a_job_that_a_search_watches_starts_again_from_the_beginning(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job.checkpoints.mkdir(parents=True)
    ledger = Ledger()
    for ticket, pruner in enumerate([None, print]):
        ledger.add(replace(job, pruner=pruner), tmp_path / "job")
        ledger.retry(ticket)
        assert job.checkpoints.exists() == (pruner is None)


def test_a_job_that_is_tried_again_is_told_once(job, tmp_path):
    ledger = Ledger()
    ledger.add(job, tmp_path / "job")
    for steps in [1, 2], [1, 2, 3]:
        ledger.retry(0)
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


def test_a_node_runs_neither_other_source_nor_other_files(job, tmp_path):
    order = Order.of(job, None)
    assert Node().refusal(order) is None
    other = replace(order, fingerprint={**order.fingerprint, "bornbench's source": "0"})
    assert "bornbench's source is" in Node().refusal(other).reason

    (tmp_path / "model.uai").write_text("other")
    job = replace(job, inputs={str(tmp_path / "model.uai"): "0"})
    [[outcome]] = Node().run(order, job, tmp_path / "scratch")
    assert "model.uai differs" in outcome.error
