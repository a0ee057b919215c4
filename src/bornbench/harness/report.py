"""`bornbench report`: the store as one page, with its tables and figures beside it."""

import hashlib
import json
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bornbench.errors import InputError
from bornbench.harness.output import save, say
from bornbench.reports.archive import Archive
from bornbench.reports.document import document
from bornbench.reports.files import PAGE, report_files
from bornbench.reports.formats.text import WIDTH, plain
from bornbench.reports.generic import Asked
from bornbench.tracking import Store

DEFAULT_FOLDER = Path("outputs", "report")
_LEDGER = ".bornbench-report.json"  # the hashes of the files that a report has written here


def write_report(words: Sequence[str] = (), folder: Path | None = None) -> int:
    """`words` are the names of sweeps, `extra_columns=[...]` and `rival=`. Returns the status."""
    sweeps, asked = _parsed(words)
    folder = folder or DEFAULT_FOLDER
    require_folder(folder)
    archive = Archive(Store())
    if not archive.records:
        raise InputError("The MLflow store has no runs of bornbench. Run a sweep first.")
    report = document(archive, sweeps, asked)
    files = report_files(report)
    replace_files(folder, files)
    lines = [f"{each.label}. {each.text}".lstrip(". ") for each in report.verdicts]
    lines += [*(f"Warning: {each.text}" for each in report.warnings), report.overview]
    say("\n\n".join(textwrap.fill(plain(line), WIDTH, break_on_hyphens=False) for line in lines))
    tables, figures = (sum(name.endswith(end) for name in files) for end in (".csv", ".png"))
    say(f"\nReport: {folder / PAGE}, with {tables} tables and {figures} figures beside it.")
    return 0


def _parsed(words: Sequence[str]) -> tuple[list[str], Asked]:
    keys = dict(word.split("=", 1) for word in words if "=" in word)
    for key in keys.keys() - {"extra_columns", "rival"}:
        raise InputError(
            f"`report` takes the names of sweeps, extra_columns=[...] and rival=NAME, not {key}=."
        )
    columns = keys.get("extra_columns", "").strip("[]").replace(",", " ").split()
    return [word for word in words if "=" not in word], Asked(tuple(columns), keys.get("rival"))


def require_folder(folder: Path) -> None:
    """Refuse a file in place of the report's folder."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --output a folder.")


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Only a file that is still as a report wrote it is ever replaced or removed."""
    earlier, new = _ledger(folder), {name: [_hash(content)] for name, content in files.items()}
    present = {
        name: _hash(file.read_bytes()) if file.is_file() else ""
        for name in {*earlier, *new}
        if (file := folder / name).exists() or file.is_symlink()
    }
    ours = {name for name in present if present[name] in earlier.get(name, []) + new.get(name, [])}
    if foreign := sorted(new.keys() & present.keys() - ours):
        raise InputError(
            f"{folder / foreign[0]} was edited, or is not from a report, so nothing was written. "
            "Move it away, or give --output another folder."
        )
    # Until all is written either version may be there, and a kill must not disown it.
    _save_ledger(folder, new | {name: [present[name], *new.get(name, [])] for name in ours})
    for name, content in files.items():
        save(folder / name, content)
    for name in ours - new.keys():
        (folder / name).unlink()
    _save_ledger(folder, new)


def _ledger(folder: Path) -> dict[str, list[str]]:
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        listed = json.loads((folder / _LEDGER).read_bytes())["files"]
        return {
            name: list(hashes)
            for name, hashes in listed.items()
            if name == PAGE or Path(name).parent in (Path("tables"), Path("figures"))
        }
    return {}


def _save_ledger(folder: Path, hashes: Mapping[str, Sequence[str]]) -> None:
    save(folder / _LEDGER, json.dumps({"version": 1, "files": hashes}, indent=0).encode())


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
