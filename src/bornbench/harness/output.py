"""Printing that outlasts its reader, as in `| head`, and files that are never seen half written."""

import os
import sys
from pathlib import Path
from typing import TextIO


def say(text: str, end: str = "\n") -> None:
    _write(text + end, sys.stdout)


def warn(text: str) -> None:
    _write(f"{text}\n", sys.stderr)


def save(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _write(text: str, stream: TextIO) -> None:
    try:
        print(text, end="", file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
