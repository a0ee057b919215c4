"""What passes between the driver and a worker on another machine."""

import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

from bornbench.digests import digest
from bornbench.harness.config.identity import code_digest, numerical_versions, user_code
from bornbench.harness.config.parts import TARGET
from bornbench.harness.execution.executor import Started
from bornbench.harness.execution.job import Job, Outcome
from bornbench.harness.execution.live import Update

PIECE_BYTES = 2**24


@dataclass(frozen=True)
class Order:
    """A job, and how the driver's own workers would run it."""

    job: bytes  # pickled apart, since it may hold classes from the user's modules
    targets: tuple[str, ...]
    fingerprint: Mapping[str, str]
    time_limit: float | None
    environment: Mapping[str, str]
    folder: Path
    path: tuple[str, ...]

    @classmethod
    def of(cls, job: Job, time_limit: float | None, **environment: str) -> Self:
        targets = tuple(value for key, value in job.used.items() if key.endswith(TARGET))
        environment |= {key: value for key, value in os.environ.items() if "_NUM_THREADS" in key}
        if sys.dont_write_bytecode:
            environment["PYTHONDONTWRITEBYTECODE"] = "1"
        path = tuple(map(os.path.abspath, sys.path))
        packed = pickle.dumps(job)
        return cls(packed, targets, fingerprint(targets), time_limit, environment, Path.cwd(), path)


def wants_gpu(job: Job) -> bool:
    return job.params.get("device", "cpu") != "cpu" or any(
        key.endswith(".device") and value == "cuda" for key, value in job.params.items()
    )


def fingerprint(targets: Iterable[str]) -> dict[str, str]:
    """The code behind a run's identity, in parts that an error can name."""
    own = {
        f"the source of {target}": digest(sorted(set(files.values())))[:12]
        for target in targets
        if (files := user_code(target))
    }
    return {"bornbench's source": code_digest()[:12], **numerical_versions(), **own}


@dataclass(frozen=True)
class Piece:
    """Part of a file that a job wrote."""

    name: str
    content: bytes
    first: bool
    last: bool
    checkpoint: bool


@dataclass(frozen=True)
class Refusal:
    """This worker must not run the driver's jobs."""

    reason: str


Message: TypeAlias = Started | Update | Piece | Outcome | Refusal


def pieces(file: Path, name: str, *, checkpoint: bool = False) -> Iterator[Piece]:
    with file.open("rb") as stream:
        first, last = True, False
        while not last:
            content = stream.read(PIECE_BYTES)
            last = len(content) < PIECE_BYTES
            yield Piece(name, content, first, last, checkpoint)
            first = False
