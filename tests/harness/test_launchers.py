"""Choosing a launcher, and the parts of running on one that need no cluster."""

import pickle
import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins

from bornbench.errors import InputError
from bornbench.harness.config.catalogue import SHIPPED
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.harness.execution.executor import Started
from bornbench.harness.execution.launchers.executors import launched, worker_count
from bornbench.harness.execution.launchers.node import Order, wants_gpu
from clusters import stand_in_slurm, wait_until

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
    Plugins.instance()
    launchers = ConfigStore.instance().repo["hydra"]["launcher"]
    monkeypatch.delitem(launchers, "submitit_slurm.yaml", raising=False)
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
    options = make_plan(Grid(overrides.split())).options
    assert launched(options)._workers == worker_count(options) == workers


@pytest.mark.parametrize(
    ("overrides", "gpu", "flags"),
    [
        ("", False, ["time=120", "cpus-per-task=1"]),
        ("hydra.launcher.partition=long", True, ["time=1440", "gpus-per-node=1"]),
        ("hydra.launcher.partition=long time_limit=172800", False, ["time=2890"]),
        ("hydra.launcher.timeout_min=2", False, ["time=2", "signal=USR2@12"]),
    ],
)
def test_slurm_is_asked_for_what_the_jobs_need(slurm, job, tmp_path, overrides, gpu, flags):
    with slurm(*overrides.split()) as executor:
        executor.submit(replace(job, params={"device": "cuda" if gpu else "cpu"}), tmp_path / "job")
        executor.collect()
    asked = re.findall("#SBATCH --(.*)", (tmp_path / "slurm" / "100.script").read_text())
    assert set(flags) <= set(asked)
    assert any("gpus" in flag for flag in asked) == gpu


@pytest.fixture
def slurm(submitit, tmp_path, monkeypatch):
    """Makes executors whose tasks stay in the queue."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", stand_in_slurm(tmp_path / "slurm"))
    command = [SLURM, "hydra.launcher.setup=['exec sleep 100']"]
    return lambda *overrides: launched(make_plan(Grid([*command, *overrides])).options)


@pytest.fixture
def job():
    return make_plan(Grid([])).jobs[0]


def test_a_queue_that_does_not_move_is_explained(slurm, job, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("bornbench.harness.execution.launchers.cluster._SECONDS_BEFORE_A_NOTE", 0)
    monkeypatch.setenv("LIVE_STATE", "PENDING QOSMaxWallDurationPerJobLimit")
    with slurm() as executor:
        executor.submit(job, tmp_path / "job")
        note = "Slurm's reason: QOSMaxWallDurationPerJobLimit"
        assert wait_until(lambda: executor.collect() or note in capsys.readouterr().err) is True
    assert not (tmp_path / "outputs" / "submitit").stat().st_mode & 0o077


def test_a_flag_that_would_run_a_worker_twice_is_refused(slurm):
    with pytest.raises(InputError, match="Remove requeue"):
        slurm("+hydra.launcher.additional_parameters.requeue=true")


def test_submitit_local_keeps_the_users_gpu_and_names_what_it_ignores(
    submitit, monkeypatch, capsys
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    plan = make_plan(Grid(["hydra/launcher=submitit_local", "hydra.launcher.mem_gb=1"]))
    assert launched(plan.options)._environment == {"CUDA_VISIBLE_DEVICES": "3"}
    assert "mem_gb" in capsys.readouterr().err


def test_the_slow_jobs_of_a_grid_are_shared_among_the_tasks(slurm, job, tmp_path):
    with slurm("workers=2") as executor:
        for number in range(200):
            executor.submit(job, tmp_path / str(number))
        executor.collect()
        chunks = [[int(each.folder.name) for each in chunk.jobs] for chunk in executor._chunks]
    assert sorted(chunks[0] + chunks[1]) == list(range(200))
    for period in 2, 4:  # every job of one kind is slow; 4 standard errors of a fair coin
        slow = sum(number % period == 0 for number in chunks[0])
        assert slow == pytest.approx(100 / period, abs=2 * (200 / period) ** 0.5)


def test_a_submission_that_slurm_always_refuses_is_explained(slurm, job, tmp_path, monkeypatch):
    monkeypatch.setenv("MAX_SUBMITTED", "0")
    with slurm() as executor, pytest.raises(InputError, match="QOSMaxSubmitJobPerUserLimit"):
        executor.submit(job, tmp_path / "job")
        executor.collect()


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


@pytest.mark.parametrize("pruner", [None, print])
def test_a_job_that_timed_out_goes_on_as_often_as_allowed(slurm, job, tmp_path, pruner):
    """One that a search may prune starts from the beginning, without its checkpoint."""
    job.checkpoints.mkdir(parents=True)
    with slurm("hydra.launcher.max_num_timeout=1") as executor:
        executor.submit(replace(job, pruner=pruner), tmp_path / "job")
        news = executor.collect()
        for _ in range(2):
            assert not news
            (tmp_path / "receipts" / "job").write_bytes(pickle.dumps("TIMEOUT"))
            news = executor.collect()
            assert job.checkpoints.exists() == (pruner is None)
    (_, started), (_, outcome) = news
    assert isinstance(started, Started)
    assert "Raise hydra.launcher.timeout_min" in outcome.error
    assert len(list((tmp_path / "slurm").glob("*.script"))) == 2


def test_a_node_runs_no_other_source(job):
    order = Order(job, None)
    assert order.refusal() is None
    order.fingerprint["bornbench's source"] = "0"
    assert "bornbench's source is" in order.refusal()
