"""Why jobs that have finished before are run again."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from bornbench.harness.config.job import Job
from bornbench.harness.output import warn
from bornbench.tracking import Record, Store
from bornbench.tracking.reading import lost_artifacts
from bornbench.tracking.tags import (
    IDENTITY_TAG,
    INPUTS_HASH_TAG,
    INPUTS_TAG,
    SETTING_TAG,
    SWEEP_TAG,
    code_in,
    inputs_hash,
)

_MAX_NAMES = 4
_MAX_REASONS = 8


def say_why(jobs: Sequence[Job], store: Store, sweep: str = "") -> None:
    """Of these jobs that are about to run, name what has changed for those that ran before."""
    if not jobs:
        return
    earlier = store.latest(SETTING_TAG, {job.setting for job in jobs})
    reasons = Counter(_reason(j, earlier[j.setting], store) for j in jobs if j.setting in earlier)
    del reasons[""]
    shown = reasons.most_common(_MAX_REASONS)
    if rest := reasons.total() - sum(count for _, count in shown):
        shown.append(("other changes like these", rest))
    for reason, count in shown:
        warn(f"Note: {count} {'run is' if count == 1 else 'runs are'} done again: {reason}.")
    last = None if earlier or not sweep else store.latest(SWEEP_TAG, [sweep]).get(sweep)
    if last and SETTING_TAG not in last.tags:
        warn(f"Note: the earlier runs of {sweep} are not reused: an older release made them.")


def _changed(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The names that differ. Those that came or went follow from the others, if there are any."""
    edited = [name for name in now if before.get(name, now[name]) != now[name]]
    return edited or sorted(before.keys() ^ now.keys())


def listed(names: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more


def _reason(job: Job, run: Record, store: Store) -> str:
    if run.tags[IDENTITY_TAG] == job.identity:
        lost = lost_artifacts(store, run)
        return f"artifacts are missing ({listed(lost)})" if lost else ""
    causes = []
    if names := _changed(code_in(run.tags), job.code):
        causes.append(f"code changed ({listed(names)})")
    names = []
    if run.tags.get(INPUTS_HASH_TAG, inputs_hash({})) != inputs_hash(job.inputs):
        names = ["among many"]
    with suppress(ValueError):  # a long list is cut short
        names = _changed(json.loads(run.tags.get(INPUTS_TAG, "{}")), job.inputs)
    if names:
        causes.append(f"input files changed ({listed(names)})")
    return ", and ".join(causes)
