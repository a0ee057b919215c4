"""From a point of the space to its jobs. Whatever is wrong with a search stops it here."""

from contextlib import suppress
from dataclasses import asdict
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from optuna.distributions import distribution_to_json

from bornbench.digests import digest
from bornbench.errors import InputError
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.identity import file_digest, versions
from bornbench.harness.config.inputs import NOT_AN_INPUT
from bornbench.harness.config.job import Job
from bornbench.harness.config.overrides import key_of
from bornbench.harness.config.parts import InvalidValueError, Resolver
from bornbench.harness.config.plan import OPTION_KEYS, make_job, make_plan
from bornbench.harness.config.search_request import SPLIT_KEYS
from bornbench.harness.config.search_settings import read_settings
from bornbench.harness.search.space import Params, Point, Space

MAX_INSTANCES = 1000
CODE = "code: "  # in a recipe, before the name of a module or a library
_MAX_PROBED_RUNS = 100_000
_SCORE_TEST = "experiment.score_test"
_TEST_SEED = "experiment.test_seed"


class SearchProblem:
    """A checked search: its space, its settings, and the jobs of any point."""

    def __init__(self, grid: Grid) -> None:
        assert grid.search
        self.request = grid.search
        self.settings = read_settings(grid.search.settings)
        self.space = Space(grid.search.space)
        self.grid = grid
        self.test_grid = grid.overridden(grid.search.test)
        self._check_keys()
        points = [self.space.point(params) for params in self.space.probes()]
        built = self._buildable(points)
        self.example = built[0]
        self.plan = make_plan(grid.at(*built))
        self.name = grid.name or f"search_{self.plan.name}"
        self.averaged = [key for key in grid.swept if key in self.plan.axes]
        for key in self.space.keys:
            if not any(key in job.params for job in self.plan.jobs):
                raise InputError(f"No run of this search uses {key}. Take it out of the space.")
        if grid.search.test:
            self._check_test(built)
        for job in {job.experiment.target: job for job in self.plan.jobs}.values():
            self._check_objectives(job.experiment.build())
        self._share_the_test_split()
        self._inputs = {file: hashed for j in self.plan.jobs for file, hashed in j.inputs.items()}
        blind = all(_SCORE_TEST in job.params for job in self.plan.jobs)
        self._in_trials = {_SCORE_TEST: False} if blind else {}
        self.instances = len(self.grid)  # a point that ignores a key has fewer runs
        self.recipe = self._recipe(built)
        self.study = digest(self.recipe)[:16]

    def trial_jobs(self, point: Point) -> list[Job]:
        """One for each instance. Raises `InputError` if a part refuses the point."""
        return _jobs(self.grid.at(point | self._in_trials))

    def trial_identity(self, number: int, job: Job) -> str:
        """A run that a pruner watched stands for its trial, and for no other run."""
        return digest([self.study, number, job.identity])

    def test_jobs(self, point: Point) -> list[Job]:
        """Ordinary runs. The empty point gives the defaults."""
        return _jobs(self.test_grid.at(point))

    def final_jobs(self, winner: Point) -> dict[str, list[Job]]:
        """By role, in pairs on the same instance. A run that ignores a key may be in several."""
        roles = {"winner": _job_by_cell(self.test_grid.at(winner))}
        with suppress(InputError):  # a searched key may have no default
            roles["defaults"] = _job_by_cell(self.test_grid)
        pairs = {fingerprint(list(pair)): pair for pair in zip(*roles.values(), strict=True)}
        return {role: [pair[i] for pair in pairs.values()] for i, role in enumerate(roles)}

    def defaults(self) -> Params | None:
        """The point of a plain run: empty if it lies outside the space, None if there is none."""
        if not (jobs := self._default_jobs):
            return None
        known = {**jobs[0].params, **jobs[0].used}
        # A key that these runs have no use for may take any value.
        params = self.space.params(self.space.point(self.space.probes()[0]) | known)
        with suppress(InputError):
            point = self.space.point(params or {})
            if params and fingerprint(self.trial_jobs(point)) == fingerprint(jobs):
                return params
        return {}

    def shown_point(self, params: Params) -> Point:
        """The value of each searched key, also for defaults that lie outside the space."""
        if params:
            return self.space.point(params)
        known = [{**job.params, **job.used} for job in self._default_jobs]
        return {
            key: values[0] if values and values.count(values[0]) == len(values) else "default"
            for key in self.space.keys
            for values in [[each[key] for each in known if key in each]]
        }

    @cached_property
    def _default_jobs(self) -> list[Job]:
        with suppress(InputError):  # a searched key may have no default
            return self.trial_jobs({})
        return []

    def as_node(self) -> dict[str, Any]:
        """As a sweep's file would give it."""
        space = [str(each.input_line) for each in self.request.space.values()]
        node = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self.settings).items()}
        for name, overrides in ("test", self.request.test), ("space", space):
            node[name] = dict(text.split("=", 1) for text in overrides)
        return node

    def require_same_inputs(self) -> None:
        for file, expected in self._inputs.items():
            if file_digest(Path(file)) != expected:
                raise InputError(
                    f"{file} changed during the search. Run the command again. {NOT_AN_INPUT}"
                )

    def _share_the_test_split(self) -> None:
        """If each seed split the data its own way, one would tune on another's test shots.

        Even a lone seed is pinned, because `search.test` or a run of best.yaml may add others.
        """
        if all(job.params.get(_TEST_SEED) == "null" for job in self.plan.jobs):
            self.grid = self.grid.at({_TEST_SEED: 0})
            self.test_grid = self.test_grid.at({_TEST_SEED: 0})

    def _check_keys(self) -> None:
        if max(len(self.grid), len(self.test_grid)) > MAX_INSTANCES:
            raise InputError(f"A trial may average over at most {MAX_INSTANCES:,} runs.")
        if len(self.grid) * len(self.space.probes()) > _MAX_PROBED_RUNS:
            raise InputError("There are too many choices to check on so many instances. Use fewer.")
        for key in set(self.space.keys) & set(OPTION_KEYS):
            raise InputError(f"{key} applies to the whole search. Give it one value.")

    def _buildable(self, points: list[Point]) -> list[Point]:
        """A value of the wrong type is a bad range. Other refusals may be of one corner only."""
        built, refusals = [], []
        for point in points:
            grid = self.grid.at(point)
            cells = list(grid)
            try:
                for cell in cells:
                    make_job(cell, Resolver(cell.config), ())
                built.append(point)
            except InvalidValueError as error:
                whole = error.key in self.space.keys and "integer" in str(error)
                hint = " For whole numbers write range(a,b), or int(interval(a,b))."
                raise InputError(f"{error}{hint if whole else ''}") from error
            except InputError as error:
                refusals.append(error)
        if not built:
            raise refusals[0]
        return built

    def _check_test(self, points: list[Point]) -> None:
        for text in self.request.test:
            if (key := key_of(text)) in self.space.keys:
                raise InputError(f"{key} is searched, so search.test cannot set it.")
            if SPLIT_KEYS.fullmatch(key):
                raise InputError(
                    f"In search.test, {key} could test on data that the trials have seen. "
                    "Set it for the whole search."
                )
        try:
            make_plan(self.test_grid.at(*points))
        except InputError as error:
            raise InputError(f"search.test: {error}") from error

    def _check_objectives(self, experiment: Any) -> None:
        allowed = getattr(experiment, "tuning_metrics", None)
        curve = self.settings.prune_on
        for name in [*self.settings.objectives, *([curve] if curve else [])]:
            if "test" in str(name).split("_"):
                fix = str(name).replace("test", "validation")
                raise InputError(
                    f"{name} is scored on the test data, which a search must not see. Use {fix}."
                )
        for name in self.settings.objectives:
            if allowed is not None and not any(fnmatchcase(name, each) for each in allowed):
                fix = f"{name}_validation"
                has_twin = any(fnmatchcase(fix, each) for each in allowed)
                hint = f" If it is scored on the test data, use {fix}." if has_twin else ""
                raise InputError(
                    f"{name} is not a metric that a search may use.{hint} "
                    f"Valid: {', '.join(allowed)}."
                )

    def _recipe(self, built: list[Point]) -> dict[str, str]:
        """All that decides the trials, in parts, so that we can say which of them changed."""
        jobs = [job for point in built for job in self.trial_jobs(point)]
        jobs += self._default_jobs
        settings = asdict(self.settings)
        del settings["trials"]
        code = {name: each for job in jobs for name, each in job.code.items()} | versions("optuna")
        parts = {
            **{f"{CODE}{name}": each for name, each in sorted(code.items())},
            "the space": {k: distribution_to_json(v) for k, v in self.space.distributions.items()},
            "the search's settings": settings,
            "the input files": sorted({each for job in jobs for each in job.inputs.values()}),
            "the config": fingerprint(jobs),
        }
        return {name: digest(value) for name, value in parts.items()}


def fingerprint(jobs: list[Job]) -> str:
    """Points that differ only in keys that their runs do not use have the same."""
    return digest([job.identity for job in jobs])


def _jobs(grid: Grid) -> list[Job]:
    return list({job.identity: job for job in _job_by_cell(grid)}.values())


def _job_by_cell(grid: Grid) -> list[Job]:
    return [make_job(cell, Resolver(cell.config), grid.swept) for cell in grid]
