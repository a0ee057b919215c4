"""What release 0.1.0 did not log, worked out from what it did."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from bornbench.digests import digest
from bornbench.reports.axes import CHOICES
from bornbench.reports.papers import PARTS
from bornbench.reports.provenance import build_of
from bornbench.tracking.reading import Record
from bornbench.tracking.tags import IDENTITY_TAG, INPUTS_TAG, PARENT_TAG, SWEEP_TAG


def plan_of(parent: Record, summary: bytes | None) -> dict[str, Any]:
    """`named` says that it printed a paper's tables, and not the plain summary."""
    count, summary = re.search(r": ([0-9]+) runs over ", parent.name), summary or b""
    plan = {"runs": int(count[1]) if count else 0, "named": summary.startswith(b"Table")}
    if summary.startswith(b"Table 2, on") and parent.tags[SWEEP_TAG] not in PARTS:
        return plan | {"tables": ["turbulence"], "figures": ["turbulence"]}
    return plan


def skipped_by(
    parent: Record, own: Sequence[Record], planned: int, jobs: Iterable[Record]
) -> list[Record]:
    """The earlier runs that fill the holes in a sweep's grid, unless more fit than it had holes."""
    seen = {job.tags[IDENTITY_TAG] for job in own}
    if len(seen) >= planned or not own:
        return []
    settings = set().union(*(job.params.items() for job in own))
    inputs, build = {job.tags.get(INPUTS_TAG) for job in own}, build_of(parent)
    axes = parent.name.partition(" runs over ")[2].split(", ")
    fitting = [
        job
        for job in jobs
        if job.tags[IDENTITY_TAG] not in seen
        and job.status == "FINISHED"
        and job.tags.get(INPUTS_TAG) in inputs
        and build_of(job) == build
    ]
    # Whole rows of the grid may have been skipped, and then their values are not among its own.
    for free in (), axes:
        found = [
            job
            for job in fitting
            if all(pair in settings or pair[0] in free for pair in job.params.items())
            and (not free or job.started < parent.started)
        ]
        if len(seen) + len(found) == planned:
            return found
    found = [job for job in fitting if job.params.items() <= settings]
    return found if len(seen) + len(found) <= planned else []


class OwnCode:
    """Which version of a user's module a run had is unknown, so each command counts as one."""

    def __init__(self, file: Callable[[Record, str], bytes | None]) -> None:
        self._file = file
        self._parts: dict[tuple[str | None, ...], list[str]] = {}

    def __call__(self, record: Record) -> dict[str, str]:
        choices = tuple(map(record.params.get, CHOICES))
        if choices not in self._parts and (config := self._file(record, "config.yaml")):
            foreign = r"^(\w+):\n(?:  .*\n)*?  _target_: (?!bornbench\.)"
            self._parts[choices] = re.findall(foreign, config.decode(), re.MULTILINE)
        parts = self._parts.get(choices, [])
        return dict.fromkeys(parts, digest(record.tags.get(PARENT_TAG, record.id))) if parts else {}
