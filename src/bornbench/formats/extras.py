"""The libraries that only some formats need."""

from importlib import import_module
from types import ModuleType

from bornbench.errors import InputError


def optional_module(name: str, extra: str, purpose: str) -> ModuleType:
    """Import a library, or refuse with the command that installs it."""
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f"{purpose} need {name.partition('.')[0]} ({error}). In the project's folder, run: "
            f'pip install ".[{extra}]"'
        ) from None
