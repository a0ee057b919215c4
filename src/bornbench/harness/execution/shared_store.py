"""The store as the commands of one folder share it: what has finished, and whose runs are dead."""

import gc
import os
from collections.abc import Collection, Mapping
from functools import cached_property, partial
from importlib import import_module
from typing import Any

from bornbench.digests import digest
from bornbench.harness import interrupts
from bornbench.harness.config.job import Job
from bornbench.harness.execution import lease
from bornbench.harness.execution.job import WITHDRAWALS, Outcome
from bornbench.tracking import Store
from bornbench.tracking.reading import lost_artifacts
from bornbench.tracking.store import request_timeout
from bornbench.tracking.tags import (
    ERROR_TAG,
    IDENTITY_TAG,
    NOTES_TAG,
    OWNER_TAG,
    TIME_LIMIT_TAG,
    WITHDRAWN_TAG,
    machine_in,
)

_RUNNING = "attributes.status = 'RUNNING'"
_OURS = f"tags.`{OWNER_TAG}` != ''"
_SECONDS_TO_LAST_ANSWER = 3


class _Uninterrupted:
    """Ctrl-C inside a transaction would leave SQLite locked, and our runs RUNNING."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._client, name)
        return interrupts.deferred()(member) if callable(member) else member


class SharedStore(Store):
    """The store of a command that runs jobs."""

    @cached_property
    def client(self) -> Any:
        """The collector is a command's to steer, as it is not in a user's notebook."""
        gc.disable()  # collections during this long import are a fifth of its time
        try:
            import_module("mlflow")
        finally:
            gc.freeze()
            gc.enable()
        return _Uninterrupted(super().client) if self.embedded else super().client

    @property
    def owner_prefix(self) -> str:
        """Starts the name of each owner of runs, to say which store has them."""
        if not (file := self.embedded):
            return f"{digest(self.address)[:12]}-"
        place = os.path.relpath(file.database) if file.travels else str(file.database)
        return "" if file.is_default else f"{digest(place)[:12]}-"

    def finished(self, identities: Collection[str]) -> Mapping[str, Outcome]:
        """The latest finished run of each of these identities, if it still has its artifacts."""
        return {
            identity: Outcome(
                run.metrics,
                notes=run.tags.get(NOTES_TAG, "").splitlines(),
                ran_on=machine_in(run.tags),
            )
            for identity, run in self.latest(IDENTITY_TAG, identities).items()
            if not lost_artifacts(self, run)
        }

    def withdrawn(self, jobs: Collection[Job]) -> Mapping[str, Outcome]:
        """The optional jobs that have refused their problem before, or run out of the same time."""
        limits = {job.identity: job.tags.get(TIME_LIMIT_TAG) for job in jobs if job.optional}
        return {
            identity: Outcome(error=run.tags[ERROR_TAG], cause=cause)
            for cause in (WITHDRAWALS if limits and self.exists else ())
            for run in self.find({WITHDRAWN_TAG: cause})
            if (identity := run.tags[IDENTITY_TAG]) in limits
            and (cause == "refusal" or run.tags.get(TIME_LIMIT_TAG) == limits[identity])
        }

    def tidy(self) -> None:
        """End the runs of this folder's dead commands, and spool what they had computed."""
        file, prefix = self.embedded, self.owner_prefix
        owners = {owner for owner in lease.ended() if _prefix_of(owner) == prefix}
        if not (file and file.travels):  # a copy of the store has only copies of the runs
            owners = {owner for owner in owners if not lease.may_live_elsewhere(owner)}
        if self.exists:
            running = {run.tags[OWNER_TAG] for run in self.find({}, _RUNNING, _OURS)}
            if file and file.is_default:  # outputs/ may have been left behind
                owners |= {each for each in running if each.isalnum() and not lease.is_alive(each)}
            for owner in owners & running:
                self.patiently(partial(self._end_runs_of, owner))
        for owner in owners:
            lease.forget(owner)

    def end_runs_at_once(self, owner: str) -> None:
        """For a command that is on its way out, and must not wait long for a store that hangs."""
        if "tracking" in vars(self):
            if self.embedded:
                self.embedded.check()
            with request_timeout(_SECONDS_TO_LAST_ANSWER):
                self._end_runs_of(owner)

    def _end_runs_of(self, owner: str) -> None:
        for run in list(self.tracking.find({OWNER_TAG: owner}, _RUNNING)):
            self.tracking.set_status(run, "KILLED")

    def _check_interrupt(self) -> None:
        interrupts.check()


def _prefix_of(owner: str) -> str:
    return "".join(owner.rpartition("-")[:2])
