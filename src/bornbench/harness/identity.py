"""A run's identity: a hash of the config it uses, its input files and the code."""

import ast
import hashlib
import json
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from bornbench.errors import InputError
from bornbench.harness.catalogue import PACKAGE

# The libraries whose version can change a number.
NUMERICAL = "numpy scipy numba networkx torch qiskit qiskit-aer quimb bluequbit".split()  # noqa: SIM905


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def run_identity(used: Mapping[str, Any], inputs: Mapping[str, str], targets: Iterable[str]) -> str:
    own_code = [user_code_digest(target) for target in sorted(targets)]
    named = [(Path(file).name, content) for file, content in inputs.items()]
    return digest([used, named, code_digest(), own_code, versions(*NUMERICAL)])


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
    """Of all of bornbench but its reports, which only read results."""
    files = sorted({*PACKAGE.rglob("*.py")} - {*(PACKAGE / "reports").rglob("*.py")})
    return digest([(file.relative_to(PACKAGE).as_posix(), file_digest(file)) for file in files])


@cache
def versions(*packages: str) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in packages:
        for distribution in metadata.distributions(name=package):
            found.setdefault(package, distribution.version)
    return found


def logged_versions() -> dict[str, str]:
    return versions(*NUMERICAL) | versions("bornbench", "hydra-core", "mlflow")


def numerical_versions() -> dict[str, str]:
    return versions(*NUMERICAL)


def is_installed(path: Path) -> bool:
    return any(map(path.is_relative_to, (sys.prefix, sys.base_prefix)))


@cache
def user_code_digest(target: str) -> str:
    return digest(sorted(files.values())) if (files := user_code(target)) else ""


@cache
def user_code(target: str) -> dict[Path, str]:
    """The hash of a user's module, and of all it imports from folders that are not installed."""
    if target.startswith("bornbench."):
        return {}
    everywhere = [Path(entry) for entry in sys.path]
    own = [folder for folder in everywhere if not is_installed(folder)]
    pending = list(_source_files(target, everywhere))
    seen: dict[Path, Path] = {}
    while pending:
        found = pending.pop()
        if (file := found.resolve()) not in seen and not file.is_relative_to(PACKAGE):
            seen[file] = found.absolute()
            pending.extend(_imported_files(file, own))
    return {file: file_digest(file) for file in seen.values()}


def _imported_files(file: Path, folders: list[Path]) -> Iterator[Path]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _source_files(alias.name, folders)
        elif isinstance(node, ast.ImportFrom):
            roots = [file.parents[node.level - 1]] if node.level else folders
            for alias in node.names:
                yield from _source_files(f"{node.module or ''}.{alias.name}".strip("."), roots)


def _source_files(dotted: str, folders: list[Path]) -> Iterator[Path]:
    """The files that importing this name could run."""
    if dotted.partition(".")[0] == "bornbench":  # another copy on the path is not the one that runs
        return
    for folder in folders:
        for name in dotted.split("."):
            folder = folder / name
            yield from filter(Path.is_file, [folder.with_suffix(".py"), folder / "__init__.py"])
