"""A model file's text, and errors that point into it."""

import io
from collections.abc import Iterator
from pathlib import Path

from bornbench.errors import InputError

MAX_FILE_BYTES = 2**30


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB for a model file."
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Unpack it, or save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def numbered_fields(text: str, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that has any, `#` comments aside."""
    for number, line in enumerate(io.StringIO(text), first_line):
        if fields := line.partition("#")[0].split():
            yield number, fields


def is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return field.isascii() and "_" not in field


def not_a_number(field: str) -> str:
    advice = "Write decimals with a point." if "," in field else "Correct or remove it."
    return f"{field[:40]!r} is not a number. {advice}"


def line_error(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}")
