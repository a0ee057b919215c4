"""A study's trials on disk, as an Optuna journal that one command at a time may write."""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from bornbench.errors import InputError
from bornbench.harness.output import warn
from bornbench.harness.reasons import listed
from bornbench.harness.search.problem import CODE, SearchProblem
from bornbench.harness.search.pruning import Curve
from bornbench.harness.search.space import Params

_FOLDER = Path("mlruns", "studies", "v1")
_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}
_DETAILS = ("curves", "reason", "absent", "retry_above")


@dataclass
class Trial:
    """One point of a study, and how its runs ended."""

    number: int
    params: Params  # empty for defaults that lie outside the space
    state: str = "running"
    values: Sequence[float] = ()  # of the objectives, if complete
    curves: Sequence[Curve] = ()  # by instance, as far as the one that ended it
    reason: str = ""  # why it is not complete
    absent: Mapping[str, Any] = field(default_factory=dict)  # name -> the names that its run had
    # If the machine failed it, and not its point: a later command with a time limit above this
    # runs it again. Optuna holds it as WAITING.
    retry_above: float | None = None


class Journal:
    """The trials of one study, in memory and in its file."""

    def __init__(self, file: Path, problem: SearchProblem) -> None:
        self.file, self._space = file, problem.space
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        if file.exists():
            content = file.read_bytes()
            with file.open("r+b") as stream:  # a kill can leave half a line
                stream.truncate(content.rfind(b"\n") + 1)
        try:
            lock: Any = _AlreadyLocked()
            self._storage = JournalStorage(JournalFileBackend(str(file), lock))
            self._study = optuna.create_study(
                storage=self._storage,
                sampler=optuna.samplers.RandomSampler(),
                study_name=problem.study,
                directions=list(problem.settings.objectives.values()),  # type: ignore[arg-type]
                load_if_exists=True,
            )
        except (ValueError, KeyError) as error:
            raise InputError(f"{file} is damaged. Delete it to begin the study anew.") from error
        self.trials = list(map(_read, self._study.get_trials(deepcopy=False)))
        self.bookmark = file.with_suffix(".filed")  # says how far MLflow has the trials
        self.replaced: Path | None = None  # the journal that `force` has set aside

    def reopen(self, total: int, time_limit: float | None) -> int:
        """Returns how many of the first `total` trials get another chance."""
        again = [
            trial
            for trial in self.trials[:total]
            if trial.retry_above is not None and (time_limit or math.inf) > trial.retry_above
        ]
        for trial in again:
            self.trials[trial.number] = Trial(trial.number, trial.params)
            self.bookmark.unlink(missing_ok=True)
        return len(again)

    def begin(self, params: Params) -> Trial:
        self._study.add_trial(
            optuna.create_trial(
                state=TrialState.RUNNING,
                params=params,
                distributions=self._space.distributions_of(params),
            )
        )
        self.trials.append(Trial(len(self.trials), params))
        return self.trials[-1]

    def end(self, trial: Trial) -> None:
        """The state comes last, so that a trial that has ended is whole."""
        details = {name: getattr(trial, name) for name in _DETAILS}
        state = _STATES[trial.state] if trial.retry_above is None else TrialState.WAITING
        # The file holds one study, so a trial's id is its number.
        self._storage.set_trial_user_attr(trial.number, "details", details)
        self._storage.set_trial_state_values(trial.number, state, trial.values or None)

    def discard(self) -> None:
        self.file.unlink()
        if self.replaced:
            self.replaced.rename(self.file)


class _AlreadyLocked:
    """`opened` holds a lock that ends with its process. Optuna's would outlive a kill."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


@contextmanager
def opened(problem: SearchProblem) -> Iterator[Journal]:
    """The problem's journal, locked against other commands."""
    folder = _FOLDER / problem.name
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{problem.study}.journal"
    lock = FileLock(file.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        warn("Another command is running this study. Waiting for it.")
        lock.acquire()
    try:
        options, replaced = problem.plan.options, None
        if options.force and file.exists():
            replaced = file.rename(file.with_suffix(f".replaced-{time.time_ns()}"))
        elif not file.exists() and (change := _change(folder, problem.recipe)):
            warn(f"Note: a new study begins, after a change in {change}.")
        file.with_suffix(".json").write_text(json.dumps(problem.recipe), encoding="utf-8")
        journal = Journal(file, problem)
        journal.replaced = replaced
        if count := journal.reopen(problem.settings.trials, options.time_limit):
            warn(f"Note: {count} of the failed trials may work now, and will be run again.")
        yield journal
    finally:
        lock.release()


def _change(folder: Path, recipe: Mapping[str, str]) -> str | None:
    """The first part of the recipe that differs from the last study's; the rest follow from it."""
    for journal in sorted(folder.glob("*.journal"), key=lambda file: -file.stat().st_mtime):
        with suppress(FileNotFoundError, ValueError):
            before = json.loads(journal.with_suffix(".json").read_bytes())
            if "the code" in before:
                return "bornbench's release"
            parts = [part for part in recipe if before.get(part, recipe[part]) != recipe[part]]
            code = [part.removeprefix(CODE) for part in parts if part.startswith(CODE)]
            return f"the code ({listed(code)})" if code else next(iter(parts), None)
    return None


def _read(stored: optuna.trial.FrozenTrial) -> Trial:
    state = next((name for name, each in _STATES.items() if each == stored.state), "failed")
    details = stored.user_attrs["details"] if state != "running" else {}
    if stored.state == TrialState.WAITING and details["retry_above"] is None:
        state, details = "running", {}  # a kill came between the two writes of its new ending
    return Trial(stored.number, stored.params, state, stored.values or (), **details)
