"""A run's identity: a hash of the config it uses, its input files and the code."""

import hashlib
import json
import platform
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from bornbench.digests import NUMERICAL, digest
from bornbench.errors import InputError
from bornbench.harness.config.catalogue import PACKAGE
from bornbench.harness.config.sources import module_named, modules_of

_UNDER_THE_OTHERS = ("numpy", "scipy", "numba")
_HASH_LENGTH = 12


def run_identity(
    used: Mapping[str, Any], inputs: Mapping[str, str], folders: list[Path], code: Mapping[str, str]
) -> str:
    """A file counts by its content, and by its name or its path from one of the `folders`."""
    named = []
    for file, content in zip(map(Path, inputs), inputs.values(), strict=True):
        home = next((folder for folder in folders if folder in file.parents), file.parent)
        named.append((file.relative_to(home).as_posix(), content))
    return digest([used, named, code])


@cache
def code_of(targets: frozenset[str], runner: str) -> dict[str, str]:
    """The hash of each module that these parts can import, and the version of each library.

    The module `runner`, which turns a result into metrics and files, counts without its imports.
    """
    modules = [module for target in targets for module in modules_of(target)]
    imported = {name.partition(".")[0].replace("_", "-") for m in modules for name in m.imports}
    if any(module.is_users for module in modules):  # it may reach one through another library
        imported.update(NUMERICAL)
    libraries = versions(*(name for name in NUMERICAL if name in {*imported, *_UNDER_THE_OTHERS}))
    hashes = {m.name: m.code[:_HASH_LENGTH] for m in [*modules, module_named(runner)] if m.code}
    return dict(sorted(hashes.items())) | libraries


def placeless(used: Mapping[str, Any], paths: list[Path], files: list[Path]) -> dict[str, str]:
    """Stand-ins for the keys that say where input files are, which does not change a result.

    Their names do count: a suffix picks the reader, and a number can be the time of a frame.
    """
    folders = {folder for file in files for folder in file.parents}
    bare = {str(path): "" for path in paths if path.expanduser() in folders}
    bare |= {str(path): path.name for path in paths if path.expanduser() in files}
    found = {}
    for key, value in used.items() if bare else ():
        members = [str(each) for each in (value if isinstance(value, list) else [value])]
        if bare.keys() & members:
            found[key] = json.dumps([bare.get(member, member) for member in members])
    return found


def file_digest(file: Path) -> str:
    """The SHA-256 of a file's content."""
    try:
        status = file.stat()
        return _content_digest(file, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error


@cache
def _content_digest(file: Path, *_changes_with_the_content: int) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


@cache
def code_digest() -> str:
    """Of all of bornbench but its reports. It names a version, and is no part of an identity."""
    files = sorted({*PACKAGE.rglob("*.py")} - {*(PACKAGE / "reports").rglob("*.py")})
    return digest([(file.relative_to(PACKAGE).as_posix(), file_digest(file)) for file in files])


@cache
def versions(*packages: str) -> dict[str, str]:
    """The version of Python, and of those of the packages that are installed."""
    found = {"python": platform.python_version()}
    for package in packages:
        for distribution in metadata.distributions(name=package):
            found.setdefault(package, distribution.version)
    return found


def logged_versions() -> dict[str, str]:
    """The versions that a run's tags list."""
    return versions(*NUMERICAL) | versions("bornbench", "hydra-core", "mlflow")


def numerical_versions() -> dict[str, str]:
    """The versions that can change a result."""
    return versions(*NUMERICAL)


def user_code_digest(target: str) -> str:
    """Of a user's module and the local ones that it imports. Empty for a part of bornbench."""
    codes = sorted(module.code for module in modules_of(target) if module.is_users)
    return digest(codes) if codes else ""


def user_code(target: str) -> dict[Path, str]:
    """The files of those modules, with the hashes of their bytes."""
    return {each.file.absolute(): each.content for each in modules_of(target) if each.is_users}
