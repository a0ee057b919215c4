"""Printing that outlasts its reader, as in `| head`, and files that are never seen half written."""

import hashlib
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TextIO


def say(text: str, end: str = "\n") -> None:
    """Print a result."""
    _write(text + end, sys.stdout)


def warn(text: str) -> None:
    """Print a note or an error, on stderr."""
    _write(f"{text}\n", sys.stderr)


def save(file: Path, content: bytes) -> None:
    """Write a file whole or not at all, and make its folder."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def show_as_latest(folder: Path, names: Iterable[str]) -> None:
    """Copy these files of one sweep to the folder above, whose name is the same for the next.

    Only copies are replaced or removed there. Any other file in the way is moved to `earlier/`.
    """
    top, names = folder.parent, set(names)
    for file in filter(Path.is_file, list(top.glob("[!.]*"))):
        originals = [each / file.name for each in top.iterdir() if (each / file.name).is_file()]
        if not (originals or file.name in names):
            continue
        with suppress(FileNotFoundError):  # another command is doing the same
            content = file.read_bytes()
            is_copy = any(each.read_bytes() == content for each in originals)
            if file.name in names and not is_copy:
                mark = hashlib.sha256(content).hexdigest()[:8]
                save(top / "earlier" / f"{file.stem}-{mark}{file.suffix}", content)
            elif is_copy and file.name not in names:
                file.unlink()
    for name in names:
        save(top / name, (folder / name).read_bytes())


def _write(text: str, stream: TextIO) -> None:
    try:
        print(text, end="", file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
