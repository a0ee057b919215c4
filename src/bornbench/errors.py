"""The error for anything a user can put right, and the checks that raise it."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args


class InputError(ValueError):
    """A bad setting, a bad file or a job past a limit. The message names the cause and the fix."""


def require_at_least(minimum: float, **settings: float) -> None:
    """Refuse, by name, a setting under the minimum."""
    for name, value in settings.items():
        if not value >= minimum:  # written this way round so that NaN is refused too
            raise InputError(f"{name} must be at least {minimum}, not {value}.")


def require_positive(**settings: float) -> None:
    """Refuse, by name, a setting that is not a finite number above 0."""
    for name, value in settings.items():
        if not 0 < value < float("inf"):
            raise InputError(f"{name} must be above 0 and finite, not {value}.")


def require_between(low: float, high: float, **settings: float) -> None:
    """Refuse, by name, a setting outside the closed range."""
    for name, value in settings.items():
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low:,} to {high:,}, not {value:,}.")


def require_one_of(choices: Any, value: object) -> None:
    """`choices` is a `Literal`."""
    if value not in get_args(choices):
        raise InputError(f"{value!r} is not one of: {', '.join(get_args(choices))}.")


def existing_file(path: str | Path, key: str) -> Path:
    """The path with `~` expanded, if it is a file. `key` is the setting that gave it."""
    if not (path := Path(path).expanduser()).is_file():
        raise InputError(f"There is no file {path.absolute()}. Check {key}.")
    return path


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "1,024 rows", for messages."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among the valid ones, with the nearest that is."""
    options = list(valid)
    guess = "".join(
        f" Did you mean {near}?" for near in get_close_matches(name.lower(), options, 1)
    )
    return InputError(f"Unknown {what} '{name}'.{guess} Valid: {', '.join(options) or 'none'}.")
