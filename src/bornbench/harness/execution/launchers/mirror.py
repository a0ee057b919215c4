"""A copy of the driver's files on a node that shares no file system with it."""

import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bornbench.errors import InputError
from bornbench.harness.config.identity import file_digest
from bornbench.harness.config.job import Job
from bornbench.harness.config.parts import Part

# It leaves the worker's family, which Ray kills, and waits until no worker holds the folder.
_JANITOR = """
import fcntl, os, shutil, sys
if not os.fork():
    folder = os.open(sys.argv[1], os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    if os.fstat(folder).st_nlink:
        shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class Mirror:
    """Shared by a sweep's workers on one node, and removed after the last, however that ends."""

    def __init__(self, sweep: str) -> None:
        self.root = Path(tempfile.gettempdir()).resolve() / f"bornbench-{sweep}"
        while not self._hold():
            pass
        quiet: Any = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        command = [sys.executable, "-IS", "-c", _JANITOR, str(self.root)]
        subprocess.run(command, check=True, start_new_session=True, cwd="/", **quiet)

    def _hold(self) -> bool:
        """False if a janitor got there first."""
        self.root.mkdir(mode=0o700, exist_ok=True)
        with suppress(FileNotFoundError):
            folder = os.open(self.root, os.O_RDONLY | os.O_NOFOLLOW)  # others can write beside it
            if os.fstat(folder).st_uid != os.getuid():
                raise InputError(f"{self.root} belongs to another user. Run the command again.")
            fcntl.flock(folder, fcntl.LOCK_SH)
            if os.fstat(folder).st_nlink:
                return True
            os.close(folder)
        return False

    def of(self, path: str | Path) -> Path:
        """Where the driver's absolute path is on this node."""
        return self.root / os.path.normpath(path).lstrip("/")

    def folder(self, path: str | Path) -> Path:
        self.of(path).mkdir(parents=True, exist_ok=True)
        return self.of(path)

    def adapted(self, job: Job, homes: dict[Path, Path]) -> Job:
        """The job with its absolute paths, which `homes` has in full, led to the copies."""

        def moved(value: Any) -> Any:
            if isinstance(value, Part):
                return replace(value, arguments=moved(dict(value.arguments)))
            if isinstance(value, dict):
                return {key: moved(member) for key, member in value.items()}
            if type(value) in (list, tuple):
                return type(value)(map(moved, value))
            return self.of(homes[value]) if isinstance(value, Path) and value in homes else value

        if not job.inputs:
            return job
        experiment = moved(job.experiment)
        files: list[Path] = []
        experiment.build(files)
        inputs = {str(file): file_digest(file) for file in files}
        if list(inputs.values()) != list(job.inputs.values()):
            raise InputError("The job finds other input files on the node. Name each with a Path.")
        return replace(job, experiment=experiment, inputs=inputs)


def input_paths(job: Job) -> Iterator[Path]:
    """The arguments that name an input file, or a folder that has one."""
    inputs = [Path(file).absolute() for file in job.inputs]
    pending: list[Any] = [job.experiment] if inputs else []
    while pending:
        value = pending.pop()
        if isinstance(value, Part | dict):
            pending.extend((value.arguments if isinstance(value, Part) else value).values())
        elif isinstance(value, list | tuple):
            pending.extend(value)
        elif isinstance(value, Path):
            whole = value.expanduser().absolute()
            if any(file.is_relative_to(whole) for file in inputs):
                yield value
