"""The user's own report tables: each is `table/NAME.yaml` in a --config-dir.

A store holds only a table's name. What is imported is always read from the user's folders.
"""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml

from bornbench.errors import InputError
from bornbench.harness.output import warn
from bornbench.reports import ReportTable, Run
from bornbench.reports.blocks import Cell
from bornbench.reports.estimates import Estimate
from bornbench.reports.views import RESERVED_NAMES, USER_TABLES


@dataclass(frozen=True)
class UserTable:
    """The function that `file` names. It is imported only when the table is asked for."""

    file: Path

    def load(self) -> Callable[[Sequence[Run]], Sequence[ReportTable]]:
        if (folder := str(self.file.parents[1])) not in sys.path:
            sys.path.append(folder)
            sys.dont_write_bytecode = True  # the cache misses an edit within one second
        try:
            return resolve_name(yaml.safe_load(self.file.read_bytes())["_target_"])
        except Exception as error:  # the user's module may raise anything
            raise InputError(
                f"{self.file} needs `_target_: module.function`, which must import "
                f"({type(error).__name__}: {error})."
            ) from error

    def __call__(self, runs: Sequence[Run]) -> list[ReportTable]:
        """A table that fails gives way to its error, so that the sweep's results are not lost."""
        function = self.load()
        try:
            return list(map(_checked, function(runs)))
        except Exception as error:
            message = f"The table {self.file.stem} failed ({type(error).__name__}: {error})."
            warn(message)
            return [ReportTable(message, [])]


def register_tables(config_dirs: Sequence[Path]) -> None:
    """Let `tables=` and the report use the tables in these folders, and no others."""
    files: dict[str, Path] = {}
    for folder in config_dirs:
        for file in sorted(folder.resolve().glob("table/*.yaml")):
            if not re.fullmatch(r"[\w-]+", file.stem):
                raise InputError(f"A table's name takes letters, digits, _ and -. Rename {file}.")
            if file.stem in RESERVED_NAMES or files.setdefault(file.stem, file) != file:
                raise InputError(f"The table {file.stem} already exists. Rename {file}.")
    USER_TABLES.clear()
    USER_TABLES.update({name: UserTable(file) for name, file in files.items()})


def load_tables(names: Sequence[str]) -> None:
    """Import the user's tables among these, so that a bad one stops a sweep before it starts."""
    for name in names:
        if isinstance(table := USER_TABLES.get(name), UserTable):
            table.load()


def _checked(table: ReportTable) -> ReportTable:
    if not isinstance(table, ReportTable):
        raise TypeError("it must return a list of ReportTable")
    rows = [{str(key): _cell(value) for key, value in row.items()} for row in table.rows]
    notes = [table.notes] if isinstance(table.notes, str) else list(map(str, table.notes))
    return replace(table, title=str(table.title), rows=rows, notes=notes)


def _cell(value: Any) -> Cell:
    if value is None or type(value) in (int, Estimate):
        return value
    return float(value) if isinstance(value, Real) else str(value)  # NumPy's numbers too
