"""Doing one run, and what it comes to."""

import logging
import math
import os
import platform
import shutil
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, Literal

from bornbench.checkpoint import checkpoints_in
from bornbench.errors import InputError
from bornbench.harness import interrupts
from bornbench.harness.config.identity import file_digest
from bornbench.harness.config.inputs import NOT_AN_INPUT, files_written
from bornbench.harness.config.job import Job, code_behind
from bornbench.harness.config.sources import EditedError
from bornbench.harness.execution import spool
from bornbench.harness.execution.live import Relay, Update
from bornbench.progress import listening
from bornbench.spending import OverBudgetError
from bornbench.tracking.store import NO_ROOM

WITHDRAWALS: Final = "refusal", "time_limit"

_NOT_THE_JOBS_FAULT = (OSError, MemoryError, ImportError, EditedError, OverBudgetError)
_MAX_BYTES_TO_ZIP = 2**22  # past this, compressing can take longer than the run did


class Pruned(BaseException):
    """A search has seen enough of this job. The message says why.

    It is no `Exception`, so that a job which catches those cannot go on to look finished.
    """


@dataclass(frozen=True)
class Outcome:
    """What a job came to. Its artifacts are files in the folder that it was given."""

    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    notes: Sequence[str] = ()
    error: str | None = None
    curve_ends: Mapping[str, float] = field(default_factory=dict)  # MLflow shows these as metrics
    pruned: bool = False
    cause: Literal["job", "refusal", "time_limit", "machine"] = "machine"  # of the error
    machine: str = ""  # as the worker describes its own
    ran_on: str = ""  # the machine and its threads, once the run is in the store

    def is_withdrawal_of(self, job: Job) -> bool:
        """Whether an optional job did not apply or ran out of time, which is no failure."""
        return job.optional and self.cause in WITHDRAWALS

    @property
    def status(self) -> str:
        return "FAILED" if self.error else "KILLED" if self.pruned else "FINISHED"


def this_machine() -> str:
    """The operating system, processor family and cores, on which timings depend."""
    return f"{platform.platform()}, {os.cpu_count()} cores"


def execute(job: Job, folder: Path, send: Callable[[Update], None]) -> Outcome:
    """`send` gets the curves while they grow. A finished job's folder is sealed for the spool."""
    relay, started = Relay(send), time.time()

    def listener(step: int, total: int, values: Mapping[str, float]) -> None:
        relay(step, total, values)
        if job.pruner:
            job.pruner(step, total, values)

    try:
        folder.mkdir()
        (folder / "config.yaml").write_text(job.config_yaml(), encoding="utf-8")
        if job.code:  # a new process reads the modules anew
            for name in (n for n, now in code_behind(job.used).items() if job.code.get(n) != now):
                raise EditedError(name)
        with (
            _logged_notes() as logged,
            listening(listener),
            checkpoints_in(job.checkpoints),
            _same_inputs(job),
        ):
            result = job.experiment.build().run()
        interrupts.check()  # a job that has caught its interrupt returns a partial result
        relay.close()
        for name, artifact in result.artifacts.items():
            _save(artifact, folder / name)
        metrics = {name: float(value) for name, value in result.metrics.items()}
        curves = {
            name: list(map(float, curve))
            for name, curve in result.curves.items()
            if len(curve) and name not in relay.latest
        }
        ends = relay.latest | {name: curve[-1] for name, curve in curves.items()}
        # MLflow would store these as 0 or 1.8e308, which pass for measurements.
        unfit = {k: value for k, value in (ends | metrics).items() if not math.isfinite(value)}
        outcome = Outcome(
            {name: value for name, value in metrics.items() if name not in unfit},
            curves,
            [*result.notes, *logged, *(f"{name} is {value}." for name, value in unfit.items())],
            curve_ends=_last_points(relay) | {name: curve[-1] for name, curve in curves.items()},
            machine=this_machine(),
        )
        times = {"started": started, "ended": time.time()}
        spool.seal(folder, {"outcome": vars(outcome), "points": relay.sent, **times})
        return outcome
    except Pruned as reason:
        relay.close()
        ends = _last_points(relay)
        return Outcome(notes=[str(reason)], curve_ends=ends, pruned=True, machine=this_machine())
    except Exception as error:
        is_the_jobs = not isinstance(error, _NOT_THE_JOBS_FAULT)
        if job.optional and is_the_jobs and isinstance(error, InputError):
            return Outcome(error=str(error), cause="refusal", machine=this_machine())
        return Outcome(
            error=_explain(error, folder),
            cause="job" if is_the_jobs else "machine",
            machine=this_machine(),
        )


@contextmanager
def _same_inputs(job: Job) -> Iterator[None]:
    """A string may name a place that the job writes to, which is then free to change."""
    named = [path.absolute() for path in job.experiment.texts_that_are_paths()]
    with files_written() if named else nullcontext(set[Path]()) as written:
        yield
    outputs = [path for path in named if any(file.is_relative_to(path) for file in written)]
    for file, expected in job.inputs.items():
        is_under = Path(file).absolute().is_relative_to
        if not any(map(is_under, outputs)) and file_digest(Path(file)) != expected:
            hint = f" {NOT_AN_INPUT}" if any(map(is_under, named)) else ""
            raise InputError(f"{file} changed during the sweep. Run the command again.{hint}")


def _last_points(relay: Relay) -> dict[str, float]:
    return {name: value for name, _, value in relay.sent}


def _explain(error: Exception, folder: Path) -> str:
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        shutil.rmtree(folder, ignore_errors=True)  # its files are cut short, and take up room
        return f"The disk is full ({error.strerror}). Make room and run the command again."
    with suppress(OSError):
        (folder / "traceback.txt").write_text(traceback.format_exc(), encoding="utf-8")
    if isinstance(error, MemoryError):
        return f"Out of memory: try fewer workers or a smaller job. {error}".strip()
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


@contextmanager
def _logged_notes() -> Iterator[list[str]]:
    """Collects what the library says as it works, such as how it read a file."""
    notes: list[str] = []
    handler = logging.Handler()
    handler.emit = lambda record: notes.append(record.getMessage())  # type: ignore[method-assign]
    logger = logging.getLogger("bornbench")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield notes
    finally:
        logger.removeHandler(handler)


def _save(artifact: Any, file: Path) -> None:
    if isinstance(artifact, str):
        file.write_text(artifact, encoding="utf-8")
    elif isinstance(artifact, bytes):
        file.write_bytes(artifact)
    elif isinstance(artifact, Mapping):
        import numpy as np

        small = sum(np.asarray(array).nbytes for array in artifact.values()) <= _MAX_BYTES_TO_ZIP
        (np.savez_compressed if small else np.savez)(file, allow_pickle=False, **artifact)
    else:
        artifact.savefig(file)
