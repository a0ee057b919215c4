"""From a grid of configs to checked, distinct jobs. Whatever is wrong stops the sweep here."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from bornbench.digests import digest
from bornbench.errors import InputError, require_at_least, unknown
from bornbench.harness.config.composer import Cell, Grid
from bornbench.harness.config.identity import file_digest, placeless, run_identity
from bornbench.harness.config.job import Job, code_behind
from bornbench.harness.config.launcher import Launcher
from bornbench.harness.config.parts import TARGET, MissingKeyError, Resolver
from bornbench.harness.config.tables import load_tables
from bornbench.reports import FIGURES, TABLES
from bornbench.reports.generic import Asked

# Independent samplers have no use for these, but one command should suit every sampler.
_OPTIONAL_KEYS = {"sampler.burn_in", "sampler.thin"}
_FILE_CHOICES = {
    "graph.path": "graph=file",
    "graph.evidence": "graph=file",
    "sampler.path": "sampler=file",
    "data.path": "data=bits_file or data=field_file",
}


@dataclass(frozen=True)
class Options:
    """The top-level keys that say how a sweep is run."""

    force: bool
    workers: int | None
    threads: int
    time_limit: float | None
    tables: tuple[str, ...]
    figures: tuple[str, ...]
    optional_keys: tuple[str, ...]
    exclusive_keys: tuple[str, ...]
    extra_columns: tuple[str, ...] = ()
    rival: str | None = None
    launcher: Launcher | None = None

    @property
    def asked(self) -> Asked:
        return Asked(self.extra_columns, self.rival)

    def __post_init__(self) -> None:
        require_at_least(1, threads=self.threads)
        if self.workers is not None:
            require_at_least(1, workers=self.workers)
        if self.time_limit is not None and self.time_limit <= 0:
            raise InputError("time_limit is in seconds and must be above 0, or null for no limit.")
        for table in set(self.tables) - TABLES.keys():
            raise unknown("table", table, TABLES)
        for figure in set(self.figures) - FIGURES.keys():
            raise unknown("figure", figure, FIGURES)


OPTION_KEYS = [option.name for option in fields(Options) if option.name != "launcher"]


@dataclass(frozen=True)
class Plan:
    """The checked jobs of a command, and how to run and report them."""

    name: str
    jobs: Sequence[Job]
    options: Options
    axes: Sequence[str]  # the keys that are swept
    headline: Sequence[str]  # the metrics to summarise
    idle_keys: Sequence[str]  # typed by the user, valid, and used by no job
    folder: Path | None = None  # for the summary and figures, if the user chose one
    question: Mapping[str, Any] = field(default_factory=dict)  # what `compare` asks of the runs

    @property
    def subjects(self) -> list[str]:
        """The models and data sets of its jobs. A file goes by its name."""
        names = (
            Path(job.params.get(f"{group}.path", job.params[group])).name
            for job in self.jobs
            for group in ("graph", "data")
            if group in job.params
        )
        return list(dict.fromkeys(names))


def make_plan(grid: Grid) -> Plan:
    """Check every cell of the grid, and make one job of those that are the same."""
    axes, given = grid.swept, [*grid.keys, *grid.file_keys]
    for key in set(axes) & set(OPTION_KEYS):
        raise InputError(f"{key} applies to the whole sweep. Give it one value.")
    first = next(iter(grid))
    options = (
        Resolver(first.config).part("options", {"launcher": None}, f"{__name__}.Options").build()
    )
    options = replace(options, launcher=grid.launcher)
    load_tables(options.tables)

    jobs: dict[str, Job] = {}
    headline: dict[str, None] = {}
    strays: dict[str, list[str]] = {}
    taken: set[str] = set()
    missing = None
    for cell in grid:
        resolver = Resolver(cell.config)
        try:
            job = make_job(cell, resolver, axes)
        except MissingKeyError as error:
            if error.key in options.optional_keys:
                missing = error
                continue
            raise
        _refuse_strays(resolver.strays, tolerated=_OPTIONAL_KEYS | _with_parents(given))
        if any(key in given and key not in job.params for key in options.exclusive_keys):
            continue
        while job.identity in jobs and _places(job) != _places(jobs[job.identity]):
            job = replace(job, identity=digest(job.identity))  # an equal file gets its own row
        jobs.setdefault(job.identity, job)
        headline.update(dict.fromkeys(job.headline))
        strays.update(resolver.strays)
        taken.update(job.params, job.used)
    _refuse_strays(strays, tolerated=_OPTIONAL_KEYS | _with_parents(taken))
    if missing and not jobs:
        raise missing

    # A key may also serve only to be interpolated, and a dict may be one argument.
    parents = _with_parents(taken)
    idle = [
        key
        for key in given
        if key not in parents and not _with_parents([key]) & taken - first.choices.keys()
    ]
    idle = [key for key in idle if key not in OPTION_KEYS and not _is_interpolated(key, grid)]
    for key in idle:
        if key in grid.file_keys and (top := key.partition(".")[0]) not in grid.known_keys:
            raise unknown("key", top, [*grid.known_keys, "search", "cases", "defaults", "hydra"])
        _check_idle_key(key, first)
    experiments = dict.fromkeys(job.params["experiment"] for job in jobs.values())
    return Plan(
        name=grid.name or "+".join(experiments),
        jobs=list(jobs.values()),
        options=options,
        axes=[key for key in axes if key in taken],
        headline=list(headline),
        idle_keys=[*grid.idle_keys, *(key for key in grid.typed_keys if key in idle)],
        folder=grid.folder,
    )


def make_job(cell: Cell, resolver: Resolver, axes: Sequence[str]) -> Job:
    """The job of one cell. Its name shows the keys among `axes`."""
    part = resolver.part("experiment", cell.config["experiment"])
    files: list[Path] = []
    experiment = part.build(files)
    unused = getattr(experiment, "unused_groups", ())
    used = {
        key: value
        for key, value in resolver.used.items()
        if key.removeprefix("experiment.").partition(".")[0] not in unused
    }
    targets = {key: value for key, value in used.items() if key.endswith(TARGET)}
    groups = [key.removesuffix(f".{TARGET}") for key in targets]
    choices = {group: cell.choices[group] for group in groups if group in cell.choices}
    unlogged = {*targets, *(key for key in used if key.endswith(".path") and used[key] is None)}
    params = choices | {key: _as_param(value) for key, value in used.items() if key not in unlogged}
    inputs = {str(file): file_digest(file) for file in files}
    undated = {key: cell.undated.get(key, value) for key, value in params.items()}
    decisive = {key: value for key, value in undated.items() if key not in resolver.incidental}
    folders = []
    if files:
        moved = placeless(used, part.paths(), files)
        decisive |= {key: value for key, value in moved.items() if key in decisive}
        folders = [*part.paths(), *part.texts_that_are_paths()]
    code = code_behind(used)
    unset = resolver.incidental | resolver.defaulted
    return Job(
        run_identity(decisive | targets, inputs, folders, code),
        _name(choices, params, axes),
        part,
        used,
        params,
        inputs,
        headline=tuple(getattr(experiment, "headline", ())),
        code=code,
        setting=digest({key: value for key, value in undated.items() if key not in unset}),
    )


def _places(job: Job) -> list[Path]:
    return [Path(file).resolve() for file in job.inputs]


def _as_param(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _name(choices: Mapping[str, str], params: Mapping[str, str], axes: Sequence[str]) -> str:
    """Such as 'barbell gibbs n=10 seed=0'. The UI shows only a name's start."""
    paths = {group: f"{group}.path" for group in choices}
    named = [group for group in choices if group != "experiment" or group in axes]
    words = [Path(params.get(paths[group], choices[group])).name for group in named]
    shown = [key for key in params if "." not in key or key in axes]
    settings = [key for key in shown if key not in choices and key not in paths.values()]
    return " ".join(
        words + [f"{key.removeprefix('experiment.')}={params[key]}" for key in settings]
    )


def _with_parents(keys: Iterable[str]) -> set[str]:
    return {key.rsplit(".", up)[0] for key in keys for up in range(key.count(".") + 1)}


def _is_interpolated(key: str, grid: Grid) -> bool:
    """Whether a `${...}` names this key's top level, if that is the user's own."""
    top = key.partition(".")[0]
    pattern = rf"\$\{{([\w.]+:)?[\s.]*{re.escape(top)}\b"
    return top not in grid.known_keys and bool(re.search(pattern, grid.formulas()))


def _refuse_strays(strays: Mapping[str, list[str]], tolerated: set[str]) -> None:
    for key in sorted(strays.keys() - tolerated):
        if key in _FILE_CHOICES:
            raise InputError(f"{key} belongs to a file. Add {_FILE_CHOICES[key]}.")
        raise unknown("key", key, strays[key])


def _check_idle_key(key: str, cell: Cell) -> None:
    """A misspelling or a bad value is an error even in a group that no job uses."""
    group = key.partition(".")[0]
    if isinstance(node := cell.config.get(group), dict) and TARGET in node and key != group:
        resolver = Resolver(cell.config)
        part = resolver.part(group, node)
        _refuse_strays(resolver.strays, tolerated=_OPTIONAL_KEYS)
        part.build()
    elif isinstance(node, dict) and key != group:
        raise InputError(
            f"No run of this command has the key {key}. Remove it, or check --cfg job."
        )
