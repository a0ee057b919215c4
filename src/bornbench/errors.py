"""The error for anything a user can put right, and the checks that raise it."""

from typing import Any, get_args


class InputError(ValueError):
    """A bad setting, a bad file or a job past a limit. The message names the cause and the fix."""


def require_at_least(minimum: float, **settings: float) -> None:
    for name, value in settings.items():
        if not value >= minimum:  # written this way round so that NaN is refused too
            raise InputError(f"{name} must be at least {minimum}, not {value}.")


def require_between(low: float, high: float, **settings: float) -> None:
    for name, value in settings.items():
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low:,} to {high:,}, not {value:,}.")


def require_one_of(choices: Any, value: object) -> None:
    """`choices` is a `Literal`."""
    if value not in get_args(choices):
        raise InputError(f"{value!r} is not one of: {', '.join(get_args(choices))}.")


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "1,024 rows", for messages."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
