"""Where runs came from: their code, their libraries, their machine and their input files."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache

from bornbench.digests import NUMERICAL, digest, is_ours
from bornbench.reports.blocks import Cell, ReportTable
from bornbench.tracking import Record
from bornbench.tracking.tags import (
    CODE_TAG,
    COMMIT_TAG,
    INPUTS_HASH_TAG,
    INPUTS_TAG,
    PARENT_TAG,
    SWEEP_TAG,
    VERSIONS_TAG,
    code_in,
    machine_in,
)


def build_of(record: Record) -> str:
    """A short name for bornbench's source and the library versions that can change a number."""
    return _build(record.tags[CODE_TAG], record.tags.get(VERSIONS_TAG, "{}"))


def release_of(record: Record) -> str:
    """The version of bornbench that made the run."""
    return json.loads(record.tags.get(VERSIONS_TAG, "{}")).get("bornbench", "")


def shared_builds(units: Sequence[tuple[Record, Sequence[Record]]]) -> dict[str, str]:
    """Which sweeps and single runs may share tables: a name for each, by the id of its head.

    A unit is a parent with its jobs, or a job with itself. Those of one sweep name get the same
    build if they agree in every module and library that both use. The newest gives the name.
    """
    builds: dict[str, dict[str, dict[str, str]]] = {}  # by sweep name and build
    found = {}
    for head, jobs in sorted(units, key=lambda unit: -max(r.started for r in [unit[0], *unit[1]])):
        known = builds.setdefault(head.tags[SWEEP_TAG], {})
        if not (code := shared_code(jobs)):  # an old release hashed its source as a whole
            found[head.id] = build_of(head)
            continue
        own = build_of(max(jobs, key=lambda job: job.started))
        agreeing = (
            name
            for name, theirs in known.items()
            if all(theirs.get(module, ours) == ours for module, ours in code.items())
        )
        found[head.id] = next(agreeing, f"{own}-{len(known)}" if own in known else own)
        known.setdefault(found[head.id], {}).update(code)
    return found


def shared_code(jobs: Sequence[Record]) -> Mapping[str, str]:
    """Less a user's modules, whose versions a report shows side by side."""
    code: dict[str, str] = {}
    for job in jobs:
        code |= code_in(job.tags)
    return {name: each for name, each in code.items() if is_ours(name) or "." not in name}


def file_hashes(record: Record) -> dict[str, str]:
    """Of the contents of a run's input files, by the group that reads them."""
    if INPUTS_TAG not in record.tags:
        return {}
    try:
        inputs = json.loads(record.tags[INPUTS_TAG])
    except ValueError:  # cut short; without a hash of all, each command counts as other files
        inputs = {"": record.tags.get(INPUTS_HASH_TAG) or record.tags.get(PARENT_TAG, record.id)}
    paths = [key for key in sorted(record.params) if key.endswith(".path")]
    groups: dict[str, list[str]] = {}
    for file, content in inputs.items():
        naming = [key for key, value in sorted(record.params.items()) if file and file in value]
        holding = [key for key in paths if file.startswith(record.params[key])]
        key = [*naming, *holding, *paths, "experiment"][0]
        groups.setdefault(key.partition(".")[0], []).append(content)
    return {group: digest(contents)[:8] for group, contents in groups.items()}


def when(milliseconds: int) -> str:
    """A time of MLflow's, to the minute."""
    return datetime.fromtimestamp(milliseconds / 1000, UTC).strftime("%Y-%m-%d %H:%M UTC")


def provenance(records: Sequence[Record]) -> ReportTable:
    """A row for each mix of code, library versions and machine."""
    groups: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        key = build_of(record), record.tags.get(VERSIONS_TAG, "{}"), machine_in(record.tags)
        groups.setdefault(key, []).append(record)
    rows: list[dict[str, Cell]] = []
    for (build, versions, machine), members in groups.items():
        commits = dict.fromkeys(each.tags.get(COMMIT_TAG, "")[:10] for each in members)
        rows.append(
            {
                "code": build,
                "runs": len(members),
                "last run": when(max(each.started for each in members)),
                "commit": " ".join(commits).strip(),
                "versions": ", ".join(map(" ".join, json.loads(versions).items())),
                "machine": machine,
            }
        )
    note = (
        "'code' is a hash of bornbench's source and of the versions of Python and the numerical "
        "libraries. Runs that differ in it share a table only if they agree in every module and "
        "library that both use."
    )
    return ReportTable("Code, versions and machines", rows, [note])


@cache
def _build(code: str, versions: str) -> str:
    found = json.loads(versions)
    return digest([code, [found.get(name) for name in ("python", *NUMERICAL)]])[:8]
