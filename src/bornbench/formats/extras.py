"""Imports that may fail: libraries that only some formats need, and classes that a user names."""

from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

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


def load_named(name: str, remedy: str) -> Any:
    """The class or function with this dotted name, or refuse with the cause and the remedy."""
    try:
        return resolve_name(name)
    except Exception as error:  # importing a user's file can raise anything
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"Cannot load {name} ({cause}). {remedy}") from error
