"""Computed results on disk, which stay there until MLflow holds them whole.

A job's folder is sealed with a record of its outcome. A sealed folder that its command could not
log goes to the spool, where the next command to want that job finds it.
"""

import json
import shutil
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

_SPOOL = Path("outputs", "spool")
_RECORD = ".outcome.json"
_VERSION = 1


def artifacts(folder: Path) -> list[Path]:
    """The files that a job has left in its folder."""
    return sorted(file for file in folder.glob("*") if not file.name.startswith(_RECORD))


def seal(folder: Path, record: Mapping[str, Any]) -> None:
    """Mark a job's folder as whole, with what it takes to log it."""
    draft = folder / f"{_RECORD}.part"
    draft.write_text(json.dumps({"version": _VERSION, "sizes": _sizes(folder), **record}))
    draft.replace(folder / _RECORD)


def rescue(staging: Path) -> None:
    """Spool the sealed job folders of a command that has ended, and remove the rest."""
    for folder in staging.glob("*/"):
        if (folder / _RECORD).exists() and not (_SPOOL / folder.name).exists():
            _SPOOL.mkdir(exist_ok=True)
            folder.rename(_SPOOL / folder.name)
        else:
            shutil.rmtree(folder, ignore_errors=True)


def take(folder: Path) -> dict[str, Any] | None:
    """Move the spooled result of this name to `folder` and return its record, if it is whole."""
    with suppress(FileNotFoundError, ValueError, KeyError):  # a power cut can tear any file
        (_SPOOL / folder.name).rename(folder)
        record = json.loads((folder / _RECORD).read_bytes())
        if record["version"] == _VERSION and record["sizes"] == _sizes(folder):
            return record
    shutil.rmtree(folder, ignore_errors=True)
    return None


def discard(identities: Container[str]) -> None:
    """Drop the spooled results of these jobs."""
    for folder in _SPOOL.glob("*"):
        if folder.name in identities:
            shutil.rmtree(folder, ignore_errors=True)


def _sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in artifacts(folder)}
