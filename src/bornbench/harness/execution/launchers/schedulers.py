"""Asks Slurm, or submitit's stand-in for it on this machine, for workers."""

import math
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from submitit.core.utils import JobPaths

from bornbench.errors import InputError, require_at_least
from bornbench.harness.config.plan import Options
from bornbench.harness.execution.launchers.choice import Launcher
from bornbench.harness.execution.launchers.environment import environment
from bornbench.harness.execution.launchers.mailbox import Mailbox
from bornbench.harness.execution.launchers.pilot import Pilot
from bornbench.harness.output import warn

_DAY = 24 * 60
_ENDED = re.compile("BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF|PREEMPTED|TIME")
_GPU_SETTINGS = "gpus", "gpus_per_node", "gpus_per_task", "gres"
# With these a worker would run twice, or where the driver does not look for it.
_REFUSED_FLAGS = {
    "array",
    "clusters",
    "no_requeue",
    "nodes",
    "ntasks",
    "ntasks_per_node",
    "requeue",
}


class Scheduler:
    cluster: str
    most: int  # workers at a time
    first: int  # before anything is known of how long jobs take
    seconds_between_checks: float
    advice = "See the workers' logs."  # when none of them starts a job

    def __init__(self, options: Options, launcher: Launcher, cores: int) -> None:
        ours = {
            "submitit_folder": "outputs/submitit/%j",
            "name": "bornbench",
            "cpus_per_task": None if launcher.given.get("cpus_per_gpu") else options.threads,
        }
        self.settings = {**launcher.defaults, **ours, **launcher.given}
        for key in "nodes", "tasks_per_node":
            if self.settings[key] != 1:
                raise InputError(f"A job is one process. Remove hydra.launcher.{key}; set workers.")
        self.environment: dict[str, str] = {}  # for the jobs
        self._set_up(options, cores)
        if "timeout_min" not in launcher.given:
            self.settings["timeout_min"] = self._default_minutes(options.time_limit or 0)
        require_at_least(1, timeout_min=self.settings["timeout_min"], array_parallelism=self.most)
        if "signal_delay_s" in launcher.defaults.keys() - launcher.given.keys():
            self.settings["signal_delay_s"] = min(120, 6 * self.settings["timeout_min"])

    def _set_up(self, options: Options, cores: int) -> None:
        raise NotImplementedError

    def _default_minutes(self, time_limit: float) -> int:
        raise NotImplementedError

    def ended(self, jobs: Sequence[Any]) -> dict[Any, str]:
        """Those of these jobs that are over, and how."""
        raise NotImplementedError

    def cancel(self, jobs: Sequence[Any]) -> None:
        raise NotImplementedError

    def launch(self, mailbox: Mailbox, workers: Sequence[int], gpu: bool) -> list[Any]:
        """As Hydra's launcher does it, but without waiting for the results."""
        settings = dict(self.settings)
        asked = settings | _flags(settings)
        if gpu and all(asked.get(key) is None for key in _GPU_SETTINGS):
            settings["gpus_per_node"] = 1
        settings.pop("max_num_timeout", None)  # the driver resubmits the job, not the worker
        folder = settings.pop("submitit_folder")
        # Workers unpickle what submitit leaves there.
        JobPaths.get_first_id_independent_folder(folder).mkdir(0o700, parents=True, exist_ok=True)
        executor = submitit.AutoExecutor(folder, self.cluster)
        executor.update_parameters(
            **{
                key if key in BaseQueueConf.__annotations__ else f"{self.cluster}_{key}": value
                for key, value in settings.items()
            }
        )
        seconds = 60 * settings["timeout_min"] - settings.get("signal_delay_s", 30)
        with environment({}), _quietly():
            return executor.map_array(Pilot(mailbox, seconds / 60), workers)


class Local(Scheduler):
    cluster, seconds_between_checks = "local", 0.5

    def _set_up(self, options: Options, cores: int) -> None:
        self.most = self.first = options.workers or cores
        if "CUDA_VISIBLE_DEVICES" in os.environ:  # submitit would put GPU 0 in its place
            self.environment["CUDA_VISIBLE_DEVICES"] = os.environ["CUDA_VISIBLE_DEVICES"]
        if self.settings["mem_gb"] or self.settings["cpus_per_task"] != options.threads:
            warn("Note: submitit_local enforces neither mem_gb nor cpus_per_task.")

    def _default_minutes(self, time_limit: float) -> int:
        return 365 * _DAY

    def ended(self, jobs: Sequence[Any]) -> dict[Any, str]:
        return {job: "ended" for job in jobs if job.done()}

    def cancel(self, jobs: Sequence[Any]) -> None:
        for job in jobs:
            job._process.send_signal(signal.SIGTERM)  # `job.cancel` leaves no time to clean up
        for job in jobs:
            with suppress(subprocess.TimeoutExpired):
                job._process.wait(4)
            job.cancel()


class Slurm(Scheduler):
    cluster, seconds_between_checks = "slurm", 30.0

    def _set_up(self, options: Options, cores: int) -> None:
        if not shutil.which("sbatch"):
            raise InputError(
                "sbatch is not on the PATH. Run the command on the cluster's login node, or try it "
                "here with hydra/launcher=submitit_local."
            )
        allowed = self.settings["array_parallelism"]
        self.most = min(options.workers or allowed, allowed)
        self.first = self.most if options.workers else min(self.most, 8)
        for flag in sorted(_flags(self.settings).keys() & _REFUSED_FLAGS):
            raise InputError(
                f"The driver places and replaces its own workers. Remove {flag} from "
                "hydra.launcher.additional_parameters."
            )
        # The driver replaces a lost worker, and Slurm must not bring the old one back.
        extra = self.settings["additional_parameters"]
        self.settings["additional_parameters"] = {"no-requeue": True, **extra}

    def _default_minutes(self, time_limit: float) -> int:
        """A day, or what `time_limit` needs, but no more than the partition allows."""
        chosen = self.settings["partition"] or os.environ.get("SBATCH_PARTITION")
        minutes = max(_DAY, math.ceil(time_limit / 60) + 10)
        for line in (_output("sinfo", "--noheader", "--format=%P %l") or "").splitlines():
            name, limit = line.split()
            if name.rstrip("*") in chosen.split(",") if chosen else name.endswith("*"):
                minutes = min(minutes, _minutes(limit) or minutes)
        return minutes

    def ended(self, jobs: Sequence[Any]) -> dict[Any, str]:
        """From squeue: submitit asks sacct, which needs accounting and can lag by ten minutes."""
        options = "--noheader", "--all", "--array", "--states=all", "--format=%i %T %r"
        listing = _output("squeue", *options, f"--user={os.getuid()}")
        if listing is None:
            return {}
        rows = {words[0]: words[1:] for words in map(str.split, listing.splitlines()) if words}
        states = {name: row[0] for name, row in rows.items()}
        ours = [rows[job.job_id] for job in jobs if job.job_id in rows]
        if reasons := sorted({" ".join(row[1:]) for row in ours if row[0] == "PENDING"}):
            self.advice = f"Slurm's reason: {'; '.join(reasons)}."
        found = {job: states.get(job.job_id, "ended") for job in jobs}
        return {
            job: state for job, state in found.items() if _ENDED.match(state) or state == "ended"
        }

    def cancel(self, jobs: Sequence[Any]) -> None:
        if jobs:
            _output("scancel", *(job.job_id for job in jobs))


def _flags(settings: dict[str, Any]) -> dict[str, Any]:
    extra = settings.get("additional_parameters", {})
    return {key.replace("-", "_"): value for key, value in extra.items()}


def _minutes(limit: str) -> int | None:
    """Of Slurm's [days-][hours:]minutes:seconds. None if it is infinite."""
    if match := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit):
        days, hours, minutes = (int(part or 0) for part in match.groups())
        return days * _DAY + hours * 60 + minutes
    return None


def _output(*command: str) -> str | None:
    """None if Slurm does not answer, as a busy controller may not."""
    filters = "SQUEUE_", "SINFO_", "SCANCEL_"  # a user's own would hide workers from us
    plain = {key: value for key, value in os.environ.items() if not key.startswith(filters)}
    try:
        return subprocess.run(
            command, env=plain, capture_output=True, check=True, text=True, timeout=60
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None


@contextmanager
def _quietly() -> Iterator[None]:
    """submitit's local processes would answer Ctrl-C with tracebacks on the user's terminal."""
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        with Path(os.devnull).open("w") as nowhere:
            for stream in saved:
                os.dup2(nowhere.fileno(), stream)
        yield
    finally:
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)
