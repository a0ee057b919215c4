"""Slurm, on stand-ins for its commands, or with BORNBENCH_REAL_SLURM=1 on the real ones."""

import os
import signal
import subprocess

import psutil
import pytest

from clusters import stand_in_slurm, wait_until
from launcher_checks import SameAsLocal, Site, Survives, is_gone, other_numpy

pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
pytestmark = pytest.mark.system
REAL = bool(os.environ.get("BORNBENCH_REAL_SLURM"))


@pytest.fixture
def site(tmp_path):
    environment = {} if REAL else {"PATH": stand_in_slurm(tmp_path / "slurm")}
    launcher = ["hydra/launcher=submitit_slurm"]
    with Site(tmp_path / "my work", tmp_path / "board", launcher, [], environment) as made:
        yield made


class TestSlurm(SameAsLocal, Survives):
    @pytest.mark.skipif(REAL, reason="reads what the stand-in was given")
    def test_many_small_jobs_share_the_few_tasks_that_are_allowed(self, site, tmp_path):
        command = "experiment=remote", "seed=range(100)", "threads=2", "hydra.launcher.qos=low"
        assert "100 finished" in site.run(*command, MAX_SUBMITTED="3")
        [script] = [file.read_text() for file in (tmp_path / "slurm").glob("*.script")]
        for flag in "array=0-2%3", "cpus-per-task=2", "qos=low", "time=120", "no-requeue":
            assert f"#SBATCH --{flag}\n" in script
        assert {run.data.metrics["threads"] for run in site.runs()} == {2}

    def test_a_time_out_fails_only_a_job_that_had_a_worker_to_itself(self, site):
        driver = site.start("experiment=remote", "experiment.mode=ok,wait", "workers=1")
        warned = set()
        for count in 1, 2:  # its first worker had spent time on the other job
            [pid] = {pid for _, _, pid in site.waiting(count)} - warned
            warned.add(pid)
            psutil.Process(pid).parent().send_signal(signal.SIGUSR2)
        output, _ = driver.communicate(timeout=120)
        assert "Raise hydra.launcher.timeout_min" in output
        assert [run.info.status for run in site.runs()] == ["FINISHED", "FAILED"]

    @pytest.mark.parametrize(
        ("state", "summary"),
        [("CANCELLED", "1 finished, 1 failed"), ("PREEMPTED", "2 finished, 0 failed")],
    )
    def test_a_worker_is_replaced_and_a_preempted_job_goes_on(self, site, state, summary):
        if REAL and state == "PREEMPTED":
            pytest.skip("only the stand-in can be told to preempt")
        command = "experiment=remote", "experiment.mode=wait,ok", "workers=1"
        driver = site.start(*command, END_STATE=state, SQUEUE_PARTITION="other")
        [(_, _, pid)] = site.waiting(1)
        [job] = [folder.name for folder in site.folder.glob("outputs/submitit/[0-9]*/")]
        subprocess.run(["scancel", job], env=os.environ | site.environment, check=True)
        wait_until(lambda: is_gone(pid))
        (site.board / "go").touch()
        assert summary in driver.communicate(timeout=180)[0]
        if state == "PREEMPTED":
            assert site.by("experiment.mode")["wait"].data.metrics["resumed"] == 1

    def test_what_a_killed_drivers_task_finishes_is_not_computed_again(self, site):
        command = "experiment=remote", "experiment.mode=wait", "seed=0,1", "workers=1"
        driver = site.start(*command)
        [(_, _, pid)] = site.waiting(1)
        driver.kill()
        driver.wait()
        (site.board / "go").touch()
        wait_until(lambda: is_gone(pid))
        assert "2 finished" in site.run(*command)
        assert site.waiting(2) == [(0, "", pid), (1, "", pid)]

    def test_a_node_with_other_libraries_is_refused(self, site, tmp_path):
        setup = f"hydra.launcher.setup=['export PYTHONPATH={other_numpy(tmp_path / 'other')}']"
        assert "numpy is 1.0 there" in site.run("experiment=remote", setup, status=2)

    def test_nodes_that_cannot_start_a_worker_give_the_fix(self, site):
        output = site.run("experiment=remote", "hydra.launcher.setup=['exit 1']", status=2)
        assert "shared file system" in output
