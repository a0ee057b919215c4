"""The executor for Hydra's submitit launchers: job arrays, in which each task runs a chunk."""

import math
import os
import pickle
import random
import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from submitit.core.utils import FailedJobError, FailedSubmissionError, JobPaths

from bornbench.errors import InputError, require_at_least
from bornbench.harness.config.launcher import Launcher
from bornbench.harness.config.plan import Options
from bornbench.harness.execution.executor import Started
from bornbench.harness.execution.launchers import slurm
from bornbench.harness.execution.launchers.cluster import ClusterExecutor, Submission, environment
from bornbench.harness.execution.launchers.node import Order, wants_gpu
from bornbench.harness.execution.launchers.submitit_task import STARTED, TIMEOUT, run_chunk
from bornbench.harness.output import warn

_GPU_SETTINGS = "gpus", "gpus_per_node", "gpus_per_task", "gres"


@dataclass(eq=False)
class _Chunk:
    jobs: deque[Submission] = field(default_factory=deque)  # those left, in the order they run
    task: Any = None  # submitit's job
    finished: int = 0
    busy: bool = False  # whether it has begun the first of `jobs`
    state: str | None = None  # once the scheduler says that it is over


class SubmititExecutor(ClusterExecutor):
    """Deals the waiting jobs out to as many tasks as may run, and again what a task leaves."""

    def __init__(self, options: Options, launcher: Launcher, workers: float) -> None:
        super().__init__(options)
        given, self._cluster = launcher.given, launcher.name.removeprefix("submitit_")
        threads = None if given.get("cpus_per_gpu") else options.threads
        ours: dict[str, Any] = {"submitit_folder": "outputs/submitit/%j", "name": "bornbench"}
        ours |= {"cpus_per_task": threads, "timeout_min": 365 * slurm.DAY}
        settings = {**launcher.defaults, **ours, **given}
        for key in ("nodes", "tasks_per_node"):
            if settings[key] != 1:
                raise InputError(f"A job is one process. Remove hydra.launcher.{key}; set workers.")
        self._environment: dict[str, str] = {}
        if self._cluster == "slurm":
            settings = slurm.completed(settings, given, options.time_limit or 0)
            workers = min(workers, settings["array_parallelism"])
        else:
            if "CUDA_VISIBLE_DEVICES" in os.environ:  # submitit would put GPU 0 in its place
                self._environment["CUDA_VISIBLE_DEVICES"] = os.environ["CUDA_VISIBLE_DEVICES"]
            if settings["mem_gb"] or settings["cpus_per_task"] != options.threads:
                warn("Note: submitit_local enforces neither mem_gb nor cpus_per_task.")
        self._most = int(workers)
        require_at_least(1, timeout_min=settings["timeout_min"], array_parallelism=self._most)
        self._logs = settings.pop("submitit_folder")
        self._timeouts = settings.pop("max_num_timeout", 0)  # counted for each job, not each task
        self._settings, self._room = settings, self._most  # less while Slurm refuses tasks
        self._chunks: list[_Chunk] = []
        self._receipts = Path()  # beside the jobs' folders, once a task is out
        self._began, self._has_submitted = time.monotonic(), False
        self._check_due = self._pause = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._receipts.name:
            shutil.rmtree(self._receipts, ignore_errors=True)
        if self._cluster == "local":
            for chunk in self._chunks:
                chunk.task.cancel()
        elif self._chunks:  # in one call, not one for each task
            slurm.ask("scancel", *(chunk.task.job_id for chunk in self._chunks))

    def _advance(self) -> list[Submission]:
        if self._chunks:
            self._receipts.touch()  # or NFS may serve an old listing
            names = {file.name for file in self._receipts.iterdir()}
            for chunk in list(self._chunks):
                self._read(chunk, names)
        if time.monotonic() >= self._check_due:
            self._check_tasks()
        if self._waiting and len(self._chunks) < self._room and not self._refusal:
            self._launch()
        self._pause = 0.0 if self._news else min(0.5, 0.002 + 1.05 * self._pause)
        time.sleep(self._pause)
        return [chunk.jobs[0] for chunk in self._chunks if chunk.busy]

    def _launch(self) -> None:
        size = math.ceil(len(self._waiting) / self._room)
        free = min(self._room - len(self._chunks), len(self._waiting))
        batch = [self._waiting.popleft() for _ in range(min(size * free, len(self._waiting)))]
        chunks, rng = [_Chunk() for _ in range(free)], random.Random(0)
        for index, submission in enumerate(batch):
            if not index % free:  # a fixed stride could give one task all the slow jobs of a grid
                rng.shuffle(chunks)
            chunks[index % free].jobs.append(submission)
        try:
            tasks = self._submit(chunks, any(wants_gpu(each.job) for each in batch))
        except (FailedJobError, FailedSubmissionError) as error:
            # Most often a limit on queued jobs, so fewer are tried.
            self._waiting.extendleft(reversed(batch))
            self._room = len(self._chunks) + free // 2
            self._advice = f"Slurm refused the job: {' '.join(str(error).split())[:400]}"
            if not self._room and not self._has_submitted:
                self._refusal = f"{self._advice}\nCheck hydra.launcher."
            return
        for chunk, task in zip(chunks, tasks, strict=True):
            chunk.task = task
        self._chunks += chunks
        self._has_submitted = True

    def _submit(self, chunks: list[_Chunk], gpu: bool) -> list[Any]:
        """As Hydra's launcher does it, but without waiting for the results."""
        self._receipts = chunks[0].jobs[0].folder.with_name("receipts")
        for folder in self._receipts, JobPaths.get_first_id_independent_folder(self._logs):
            folder.mkdir(0o700, parents=True, exist_ok=True)  # what is in them gets unpickled
        settings = dict(self._settings)
        if gpu and all((settings | slurm.flags(settings)).get(k) is None for k in _GPU_SETTINGS):
            settings["gpus_per_node"] = 1
        executor = submitit.AutoExecutor(self._logs, self._cluster)
        for key, value in settings.items():
            name = key if key in BaseQueueConf.__annotations__ else f"{self._cluster}_{key}"
            executor.update_parameters(**{name: value})
        limit, variables = self._options.time_limit, self._environment
        work = [[(Order(s.job, limit, **variables), s.folder) for s in c.jobs] for c in chunks]
        with environment({}), _quietly():
            return executor.map_array(partial(run_chunk, self._receipts), work)

    def _read(self, chunk: _Chunk, names: set[str]) -> None:
        while chunk.jobs:
            submission = chunk.jobs[0]
            receipt = self._receipts / submission.folder.name
            chunk.busy = receipt.name + STARTED in names
            if receipt.name not in names:
                if chunk.busy:
                    self._tell(submission, Started(time.time()))
                return
            content = pickle.loads(receipt.read_bytes())
            if isinstance(content, str):
                self._refusal = self._refusal or (None if content == TIMEOUT else content)
                chunk.busy = content == TIMEOUT
                return self._take_back(chunk, content)
            for message in content:
                self._tell(submission, message)
            self._clear(chunk.jobs.popleft())
            chunk.finished += 1
        self._chunks.remove(chunk)
        self._room = min(self._room + 1, self._most)

    def _clear(self, submission: Submission) -> None:
        for suffix in "", STARTED:
            (self._receipts / f"{submission.folder.name}{suffix}").unlink(missing_ok=True)

    def _check_tasks(self) -> None:
        """Often at first, when mistakes show, and then seldom, to spare the scheduler."""
        now, local = time.monotonic(), self._cluster == "local"
        self._check_due = now + (0.5 if local else min(30, 1 + (now - self._began) / 10))
        self._room = max(self._room, 1)
        states = _local_states(self._chunks) if local or not self._chunks else slurm.states()
        if states is None:
            return
        for chunk in list(self._chunks):
            state, _, reason = states.get(chunk.task.job_id, "FAILED").partition(" ")
            if state == "PENDING":
                self._advice = f"Slurm's reason: {reason}."
            if chunk.state and slurm.ENDED.match(state):  # its last receipts have had time to show
                self._take_back(chunk, chunk.state)
            chunk.state = state if slurm.ENDED.match(state) else None

    def _take_back(self, chunk: _Chunk, state: str) -> None:
        """From a task that is over. Only the job that it was running can fail."""
        self._chunks.remove(chunk)
        task, first = chunk.task, chunk.jobs[0]
        self._clear(first)
        shutil.rmtree(first.folder, ignore_errors=True)
        if first.job.pruner:  # it must see the curve from its start, or it would decide otherwise
            shutil.rmtree(first.job.checkpoints, ignore_errors=True)
        if state == "PREEMPTED" or (chunk.finished and (state == TIMEOUT or not chunk.busy)):
            pass  # it was cut short through no fault of its own
        elif not chunk.busy:
            self._room = len(self._chunks)
            if not self._chunks:
                self._refusal = self._refusal or _never_started(task, state)
        elif state != TIMEOUT:
            lost = f"Its task {task.job_id} was lost ({state.lower()})."
            self._fail(chunk.jobs.popleft(), f"{lost} See the logs in {task.paths.folder}.")
        elif first.attempts >= self._timeouts:
            self._fail(
                chunk.jobs.popleft(),
                f"The job outlasted its task's {self._settings['timeout_min']} min. Raise "
                "hydra.launcher.timeout_min; training goes on from its last checkpoint.",
            )
        else:
            first.attempts += 1
        self._waiting.extendleft(reversed(chunk.jobs))


def _local_states(chunks: list[_Chunk]) -> dict[str, str]:
    return {chunk.task.job_id: "RUNNING" for chunk in chunks if not chunk.task.done()}


def _never_started(task: Any, state: str) -> str:
    start = f"The task {task.job_id} never started ({state.lower()})."
    if state == "CANCELLED":
        return start
    lines = (task.stderr() or task.stdout() or "").strip().splitlines()
    return (
        f"{start} {f'Its log ends: {lines[-1]}' if lines else 'It left no log.'}\n"
        f"The nodes must see {Path.cwd()} and this Python at the same paths: run the command "
        "from a folder on the shared file system."
    )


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
