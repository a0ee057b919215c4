"""From the words of `bornbench compare` to its sweep."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import yaml

from bornbench.data.bits import require_bit_source
from bornbench.errors import InputError, counted
from bornbench.harness.compare.contest import Arena
from bornbench.harness.compare.judgement import Judgement, held_back, left_out
from bornbench.harness.compare.lineup import Lineup
from bornbench.harness.compare.settings import COMPARE, take_settings
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.job import Job
from bornbench.harness.config.parts import Resolver
from bornbench.harness.config.plan import Plan, make_plan
from bornbench.harness.output import warn
from bornbench.harness.sweep import run_sweep
from bornbench.reports.verdict.problems import CLASSICAL, QUANTUM
from bornbench.tracking.tags import TIME_LIMIT_TAG

_LEAST_TIME_LIMIT = 300.0  # a first run also compiles
_OWN_BACKENDS = None, "native", "qpu"


class Comparison:
    """One `bornbench compare`.

    Args:
        overrides: The command's `key=value` words.
        grid_of: Makes a `Grid` of overrides, with the command's flags.
    """

    def __init__(self, overrides: Sequence[str], grid_of: Callable[..., Grid]) -> None:
        self._settings, overrides = take_settings(overrides)
        typed = grid_of(overrides, multirun=True)
        if typed.search:
            raise InputError("compare takes no search. Tune with `run`, then give it the values.")
        self._contest = _contest_of(typed)
        given = {*typed.keys, *typed.file_keys}
        defaults = {"experiment": self._contest.experiment}
        # Each seed makes another instance of a family, and a user's draws or circuit are of one.
        is_of_one = "sampler.path" in given and next(iter(typed)).choices["graph"] != "file"
        defaults["seed"] = ",".join(map(str, self._contest.seeds[: 1 if is_of_one else None]))
        added = [f"{key}={value}" for key, value in defaults.items() if key not in given]
        # With no -m, the user may think of the command as a run or as a sweep.
        overrides = [text.replace("hydra.run.dir=", "hydra.sweep.dir=", 1) for text in overrides]
        self.grid = grid_of([*added, *overrides], multirun=True)
        self.grid.typed_keys = typed.typed_keys

    def run(self) -> int:
        """Returns the exit status."""
        plan, lineup = self._plan, self._lineup
        for side in CLASSICAL, QUANTUM:
            names = [e.contender.name for e in lineup.entrants if e.side == side and e.entered]
            warn(f"{side.capitalize()}: {', '.join(names) or 'none applies'}.")
        warn(
            f"{counted(len(plan.jobs), 'run')}, within about {self._settings.budget:g} s of CPU. "
            "Ctrl-C stops them, and the same command goes on from there.\n"
        )
        return run_sweep(plan, partial(Judgement, entrants=lineup.entrants))

    def described(self) -> str:
        """The text of `--cfg job`: the contenders, and then the config of each run."""
        outline: dict[str, object] = {"budget": self._settings.budget}
        for side in CLASSICAL, QUANTUM:
            outline[side] = {
                each.contender.name: self._lineup.added(each, each.entered[0])
                for each in self._lineup.entrants
                if each.side == side and each.entered
            }
        outline["left_out"] = left_out(self._lineup.entrants)
        head = yaml.safe_dump({COMPARE: outline}, sort_keys=False, width=100)
        return "---\n".join([head, *(f"# {j.name}\n{j.config_yaml()}" for j in self._plan.jobs)])

    @cached_property
    def _lineup(self) -> Lineup:
        return Lineup(self.grid, self._contest, self._settings)

    @cached_property
    def _plan(self) -> Plan:
        group, settings = self._contest.group, self._settings
        if not (points := self._lineup.points()):
            reasons = left_out(self._lineup.entrants)
            raise InputError("\n".join(["No method applies.", *map(": ".join, reasons.items())]))
        grid = self.grid.only(points)
        grid.swept = list(dict.fromkeys([group, *self.grid.swept]))  # the rest follow the choice
        plan = make_plan(grid)
        limit = plan.options.time_limit or max(_LEAST_TIME_LIMIT, settings.budget)
        named = {each.contender.name for each in self._lineup.entrants if each.is_named}

        def entered(job: Job) -> Job:
            """What the user named must run, and so must a back end that is not our own."""
            is_ours = job.params[group] not in named and job.params.get("backend") in _OWN_BACKENDS
            return replace(job, optional=is_ours, tags={TIME_LIMIT_TAG: f"{limit:g}"})

        return replace(
            plan,
            name=COMPARE,
            jobs=list(map(entered, plan.jobs)),
            options=replace(plan.options, time_limit=limit),
            question={
                "sides": settings.sides,
                "rival": plan.options.rival,
                "held_back": held_back(self._lineup.entrants),
            },
        )


def _contest_of(grid: Grid) -> Arena:
    """By the experiment if the command names one, and else by whether it has data, and which."""
    cell = next(iter(grid))
    experiment, tops = cell.choices["experiment"], {key.partition(".")[0] for key in grid.keys}
    if "experiment" in grid.swept or experiment not in ("ess", "generative", "turbulence"):
        raise InputError(
            "compare runs one of the experiments ess, generative and turbulence, which it tells "
            "from graph= or data=. Leave experiment out, or use `run`."
        )
    if experiment == "ess" and ("experiment" in grid.keys or not tops & {"data", "model"}):
        from bornbench.harness.compare.samplers import SAMPLERS

        return SAMPLERS
    from bornbench.harness.compare.generators import BITS, FLOWS

    if experiment != "ess":
        return BITS if experiment == "generative" else FLOWS
    source = Resolver(cell.config).part("data", cell.config["data"]).build()
    try:
        require_bit_source(source)
    except InputError:
        return FLOWS
    return BITS
