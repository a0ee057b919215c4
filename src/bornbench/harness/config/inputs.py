"""The files that a part's arguments name, which are the inputs of its runs."""

import glob
import itertools
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from bornbench.errors import InputError

MAX_FILES = 100_000
NOT_AN_INPUT = 'If a part does not read it, give that field metadata={"identity": False}.'
_SAYS_PATH = re.compile("path|dir|folder|root|file")
_WRITTEN_BY_US = ("mlruns", "outputs")


def leaves(value: Any) -> Iterator[Any]:
    """The plain values in an argument, through any lists and dicts, whose keys count too."""
    if isinstance(value, Mapping):
        yield from leaves(list(value.items()))
    elif isinstance(value, list | tuple | set | frozenset):
        for member in sorted(value, key=str) if isinstance(value, set | frozenset) else value:
            yield from leaves(member)
    else:
        yield value


def named_by_text(argument: str, value: Any) -> Iterator[Path]:
    """The files and folders that are there under the name, or the pattern, of a string."""
    for text in leaves(value):
        if not isinstance(text, str) or not text or "\0" in text:
            continue
        name = os.path.expanduser(text)  # noqa: PTH111 (Path would raise for an unknown user)
        if not text.strip("./~*") and not _SAYS_PATH.search(argument):
            continue  # more likely a separator than the working folder
        matches = glob.glob(name, recursive=True) if "*" in name else []  # noqa: PTH207
        for match in sorted({name, *matches}):
            if os.path.isfile(match) or os.path.isdir(match):  # noqa: PTH112, PTH113 (any text)
                yield Path(match)


def files_at(path: Path) -> list[Path]:
    """A file, or those in a folder at any depth, less hidden ones and bornbench's own results."""
    if not path.is_dir():
        return [path]
    files = list(itertools.islice(_walk(path), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise InputError(f"An input folder may have {MAX_FILES:,} files: {path}. {NOT_AN_INPUT}")
    return sorted(files)


def _walk(top: Path) -> Iterator[Path]:
    seen = {Path(name).resolve() for name in _WRITTEN_BY_US}
    for folder, folders, names in os.walk(top, followlinks=True):
        if (place := Path(folder).resolve()) in seen or place.name == "__pycache__":
            folders.clear()
            continue
        seen.add(place)  # links can form a loop
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = (Path(folder, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, files)


@contextmanager
def files_written() -> Iterator[set[Path]]:
    """Collects the files that Python opens for writing, as absolute paths."""
    listeners = _listeners()
    listeners.append(set())
    try:
        yield listeners[-1]
    finally:
        listeners.pop()


@cache
def _listeners() -> list[set[Path]]:
    listeners: list[set[Path]] = []

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and listeners and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            with suppress(TypeError, OSError):  # a file descriptor
                listeners[-1].add(Path(os.fsdecode(arguments[0])).absolute())

    sys.addaudithook(audit)  # it cannot be removed again
    return listeners
