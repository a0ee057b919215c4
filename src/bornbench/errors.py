"""The error for anything a user can put right, and the checks that raise it."""


class InputError(ValueError):
    """A bad setting, a bad file or a job past a limit. The message names the cause and the fix."""


def require_at_least(minimum: float, **settings: float) -> None:
    for name, value in settings.items():
        if not value >= minimum:  # written this way round so that NaN is refused too
            raise InputError(f"{name} must be at least {minimum}, not {value}.")
