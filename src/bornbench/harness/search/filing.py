"""Trials as MLflow shows them: one run each under the study's, with any other runs nested in it.

Jobs are recorded as those of a sweep are, and filed once their trial has ended. Filing can be done
again, so the next command mends whatever a kill has left undone.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bornbench.harness.config.job import Job
from bornbench.harness.execution.recorder import Parent, Recorder
from bornbench.harness.output import save
from bornbench.harness.search.journal import Trial
from bornbench.harness.search.problem import SearchProblem
from bornbench.reports.search import TrialRow, shown
from bornbench.tracking import Record, Store
from bornbench.tracking.tags import (
    LEVEL_TAG,
    NOTES_TAG,
    PARENT_TAG,
    STATE_TAG,
    STUDY_TAG,
    TRIAL_TAG,
)

_STATUSES = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
_SECONDS_BETWEEN_BATCHES = 1.0


def parent_of(problem: SearchProblem, afresh: bool) -> Parent:
    """The study's parent run. `afresh` asks for a new one, though an earlier one exists."""
    name = f"{problem.name}: {problem.settings.sampler} search over {', '.join(problem.space.keys)}"
    tags = {STUDY_TAG: problem.study, LEVEL_TAG: "study"}
    return Parent(problem.name, name[:200], problem.study, afresh, tags)


def labelled(number: int, jobs: Sequence[Job], instances: int) -> list[Job]:
    """The jobs of a trial, with its number in their names and tags."""
    tags = {TRIAL_TAG: str(number), LEVEL_TAG: "trial" if instances == 1 else "member"}
    return [replace(job, name=f"trial {number} {job.name}", tags=tags) for job in jobs]


class Filer:
    """`bookmark` keeps how many trials are filed, and under which parent."""

    def __init__(
        self, problem: SearchProblem, store: Store, recorder: Recorder, bookmark: Path
    ) -> None:
        self._problem, self._store, self._recorder = problem, store, recorder
        self._bookmark = bookmark
        self._filed: int | None = None
        self._found: dict[str, set[str]] = {}  # the ids of runs filed before, by trial state
        self._next_batch = 0.0

    def catch_up(self, trials: Sequence[Trial]) -> None:
        """These trials and all their jobs have ended. In an outage they are left for later."""
        due = time.monotonic() >= max(self._next_batch, self._store.next_try)
        if due and len(trials) > (self._filed or 0):
            file = partial(self._recorder.despite_deletions, partial(self._file_all, trials))
            self._store.attempt(file, may_give_up=False)
            self._next_batch = time.monotonic() + _SECONDS_BETWEEN_BATCHES

    def conclude(
        self, trials: Sequence[Trial], best: TrialRow, finals: Mapping[str, float]
    ) -> None:
        """The best point goes into tags: a longer study finds another, and params cannot change."""
        settings = self._problem.as_node()
        del settings["trials"], settings["test"]
        tags = {f"search.space.{key}": text for key, text in settings.pop("space").items()}
        params = {f"search.{key}": shown(value) for key, value in settings.items()}
        point = {"trial": best.number, **best.point}
        tags |= {f"best.{key}": shown(value) for key, value in point.items()}
        values = zip(self._problem.settings.objectives, best.values, strict=False)
        metrics = {f"best.{name}": value for name, value in values} | dict(finals)

        def once() -> None:
            tracking = self._store.tracking
            self._file_all(trials)
            points = [(name, 0, value) for name, value in metrics.items()]
            tracking.log(self._parent, _now(), points, tags, params=params)

        self._store.patiently(partial(self._recorder.despite_deletions, once))

    @property
    def _parent(self) -> Record:
        parent = self._recorder.parent_run
        assert parent
        return parent

    def _file_all(self, trials: Sequence[Trial]) -> None:
        if self._filed is None:
            text = self._bookmark.read_text(encoding="utf-8") if self._bookmark.exists() else ""
            parent, _, count = text.partition(" ")
            for state in _STATUSES:
                runs = self._store.tracking.find({PARENT_TAG: self._parent.id, STATE_TAG: state})
                self._found[state] = {run.id for run in runs}
            self._filed = int(count) if parent == self._parent.id else 0
        for trial in trials[self._filed :]:
            self._file(trial)
        self._filed = max(self._filed, len(trials))
        save(self._bookmark, f"{self._parent.id} {self._filed}".encode())

    def _file(self, trial: Trial) -> None:
        """A trial's own run is that of its only job, or else one that holds the means."""
        tracking, status = self._store.tracking, _STATUSES[trial.state]
        ours = {TRIAL_TAG: str(trial.number), PARENT_TAG: self._parent.id}
        averaged = self._problem.instances > 1
        runs = heads = list(tracking.find(ours))
        if len(runs) == 1 and runs[0].id in self._found.get(trial.state, ()):
            return
        if averaged:
            heads = [run for run in runs if run.tags[LEVEL_TAG] == "trial"]
        elif len(runs) > 1 and trial.state == "pruned":  # attempts cut short are KILLED too
            heads = [run for run in runs if run.tags.get(NOTES_TAG) == trial.reason] or runs
        head = min(heads, key=lambda run: (run.status != status, run.status), default=None)
        points = [("trial", 0, float(trial.number))]
        params = {}
        if averaged or not head:
            name = f"trial {trial.number}"
            head = head or self._recorder.add_summary(name, ours | {LEVEL_TAG: "trial"})
            point = self._problem.shown_point(trial.params)
            params = {key: shown(value) for key, value in point.items()}
            values = zip(self._problem.settings.objectives, trial.values, strict=False)
            points += [(name, 0, value) for name, value in values]
        tags = {STATE_TAG: trial.state}
        if trial.reason or head.id in self._found.get("failed", ()):  # it may have been run again
            tags[NOTES_TAG] = trial.reason
        tracking.log(head, _now(), points, tags, None if head.status == status else status, params)
        for run in runs:
            if run.id != head.id:
                tracking.log(run, _now(), [], {PARENT_TAG: head.id, LEVEL_TAG: "member"})


def _now() -> int:
    return int(time.time() * 1000)
