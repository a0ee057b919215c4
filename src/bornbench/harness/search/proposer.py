"""Chooses each trial's point from the trials that it may see, whatever else has ended by then."""

import json

import numpy as np
import optuna
from optuna.trial import TrialState

from bornbench.errors import InputError
from bornbench.harness.search.journal import Trial
from bornbench.harness.search.problem import SearchProblem, fingerprint
from bornbench.harness.search.pruning import RUNGS
from bornbench.harness.search.space import Params

_TRIES_BY_TPE = 3
_TRIES = 50


class Proposer:
    """Trial k sees the results of trials 0 to k - parallel, and the points of those after them.

    That view is a study in memory, which is told the results in order.
    """

    def __init__(self, problem: SearchProblem) -> None:
        self._problem, self._settings, self._space = problem, problem.settings, problem.space
        self._storage = optuna.storages.InMemoryStorage()
        self._view = optuna.create_study(
            storage=self._storage,
            directions=list(self._settings.objectives.values()),  # type: ignore[arg-type]
            sampler=optuna.samplers.RandomSampler(),
        )
        self._in_view: list[int] = []  # by trial; points that were drawn twice leave gaps
        self._defaults = problem.defaults()
        self._told = 0
        self._points: set[str] = set()
        self._fingerprints: set[str] = set()

    def seen_by(self, number: int) -> int:
        """How many trials must have ended before this one can begin."""
        return max(0, number - self._settings.parallel + 1)

    def propose(self, trials: list[Trial]) -> Params | None:
        """The point after these trials, or None if the space has no other."""
        number = len(trials)
        self._catch_up(trials)
        if self._defaults is not None and self._is_new(self._defaults):
            return self._defaults
        for attempt in range(_TRIES):
            seed = int(
                np.random.SeedSequence([self._settings.seed, number, attempt]).generate_state(1)[0]
            )
            if self._settings.sampler == "tpe" and attempt < _TRIES_BY_TPE:
                self._view.sampler = optuna.samplers.TPESampler(
                    seed=seed, n_startup_trials=self._settings.startup
                )
            else:
                self._view.sampler = optuna.samplers.RandomSampler(seed)
            asked = self._view.ask(self._space.distributions)
            self._view.tell(asked, state=TrialState.FAIL)  # samplers ignore it from now on
            if self._is_new(asked.params):
                return asked.params
        return next(filter(self._is_new, self._space.grid() or ()), None)

    def _catch_up(self, trials: list[Trial]) -> None:
        storage = self._storage
        study = storage.get_study_id_from_name(self._view.study_name)
        for trial in trials[len(self._in_view) :]:
            running = optuna.create_trial(
                # Samplers ignore a failed trial, and have no place for one outside the space.
                state=TrialState.RUNNING if trial.params else TrialState.FAIL,
                params=trial.params,
                distributions=self._space.distributions_of(trial.params),
            )
            self._in_view.append(storage.create_new_trial(study, running))
            self._points.add(self._key(trial.params))
            self._fingerprints.add(self._fingerprint(trial.params))
        for trial in trials[self._told : self.seen_by(len(trials))]:
            stored = self._in_view[trial.number]
            self._told += 1
            if not trial.params:
                continue
            if trial.state == "pruned" and (curve := trial.curves[-1]):
                assert curve[-1] is not None
                # TPE ranks pruned trials by how far they came, and then by this value.
                way = len(RUNGS) * (len(trial.curves) - 1) + len(curve)
                sign = self._settings.curve_sign * (-1 if self._settings.maximize else 1)
                storage.set_trial_intermediate_value(stored, way, sign * curve[-1])
            # TPE would ignore a failed trial, and go on drawing where runs fail.
            state = TrialState.COMPLETE if trial.values else TrialState.PRUNED
            storage.set_trial_state_values(stored, state, trial.values or None)

    def _is_new(self, params: Params) -> bool:
        if self._key(params) in self._points:
            return False
        if self._fingerprint(params) in self._fingerprints:
            self._points.add(self._key(params))  # saves making its jobs again
            return False
        return True

    def _key(self, params: Params) -> str:
        return json.dumps(self._space.point(params))

    def _fingerprint(self, params: Params) -> str:
        try:
            return fingerprint(self._problem.trial_jobs(self._space.point(params)))
        except InputError:
            return self._key(params)
