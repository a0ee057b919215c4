"""From the runs of one problem to its verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from bornbench.errors import InputError
from bornbench.reports.formats.cells import one_line
from bornbench.reports.runs import Run, as_number
from bornbench.reports.verdict import devices, sentences, views
from bornbench.reports.verdict.contest import UNDECIDED, Contest, Lead
from bornbench.reports.verdict.flows import FlowContest
from bornbench.reports.verdict.generators import GeneratorContest
from bornbench.reports.verdict.problems import (
    CLASSICAL,
    OTHER,
    QUANTUM,
    Contender,
    Sides,
    contenders_by_size,
    split_problems,
)
from bornbench.reports.verdict.result import Verdict
from bornbench.reports.verdict.samplers import SamplerContest
from bornbench.reports.verdict.scaling import Scaling
from bornbench.reports.verdict.words import listed


def decide(
    runs: Sequence[Run],
    *,
    sides: Sides = None,
    left_out: Mapping[str, str] | None = None,
    held_back: Mapping[str, str] | None = None,
    rival: str | None = None,
    target_ess: float = 1000,
    problem: str | None = None,
) -> Verdict:
    """Compare the best quantum method with the best classical one.

    Args:
        runs: Of one problem, as `split_problems` gives them. Failed and errored runs belong here.
            With several sizes the verdict is for the largest at which both sides finished a run.
        sides: classical, quantum or control by choice, such as {"my_sampler": "quantum"}.
        left_out: Why each contender that has no runs was not run, by its name.
        held_back: The side of each choice that applies, but that a budget left out or cut short.
        rival: The classical choice to compare with, in place of the best.
        target_ess: Samplers are timed to this many effective draws.
        problem: Its name from `split_problems`, which tells it from the problems beside it.

    Raises:
        InputError: The runs are of several problems.
    """
    if not 0 < target_ess < math.inf:
        raise InputError(f"target_ess must be above 0, not {target_ess}.")
    problems = split_problems(runs)
    if len(problems) > 1:
        raise InputError(
            f"A verdict is for one problem, and these runs have {len(problems)}: "
            f"{listed(problems)}. Split them with split_problems."
        )
    if not problems:
        sentence = "Between quantum and classical it is undecided: no run has scores to compare."
        return Verdict(UNDECIDED, None, None, sentence, problem=problem or "")
    ((name, runs),) = problems.items()
    kinds: dict[str, Callable[..., Contest]] = {
        "ess": partial(SamplerContest, target_ess=target_ess),
        "generative": GeneratorContest,
        "turbulence": FlowContest,
    }
    kind, sized = kinds[runs[0].params["experiment"]], contenders_by_size(runs, sides)
    sizes = [n for n, each in sized.items() if _finished_sides(each) >= OTHER.keys()]
    contests = {n: kind(sized[n], rival, held_back) for n in sizes or list(sized)[-1:]}
    size, contest = list(contests.items())[-1]
    name = problem or name
    title = f"{name} with {size} variables" if size and runs[0].is_sampler else name
    if (beta := as_number(runs[0].params.get("graph.beta", ""))) not in (None, 1):
        title += "" if "beta" in name else f" at beta = {beta:.4g}"
    scaling = _scaling(contests)

    details = [sentences.doubt(contest).remedy] if contest.winner == UNDECIDED else []
    details += [
        *_of_the_rival(contest, kind(sized[size], None, held_back)),
        sentences.first_fault(contest),
    ]
    details += [*contest.remarks(), *(scaling.sentences() if scaling else ())]
    if beyond := list(sized)[list(sized).index(size) + 1 :]:
        details.append(f"At n = {listed(beyond)}, the two sides did not both finish a run.")
    details += [sentences.scope(contest), *sentences.absences(contest, left_out or {})]
    classical, quantum = contest.best(CLASSICAL), contest.best(QUANTUM)
    return Verdict(
        contest.winner,
        classical.choice if classical else None,
        quantum.choice if quantum else None,
        one_line(sentences.headline(contest, title)),
        [one_line(each) for each in details if each],
        name,
        _finite({"n": as_number(size), **_evidence(contest, scaling), "left_out": left_out or {}}),
        views.blocks(contest, scaling, title),
    )


def _finished_sides(contenders: Sequence[Contender]) -> set[str]:
    return {each.side for each in contenders if any(not run.error for run in each.runs.values())}


def _scaling(contests: Mapping[str, Contest]) -> Scaling | None:
    sized = {
        int(n): each for n, each in contests.items() if n.isdigit() and type(each) is SamplerContest
    }
    return Scaling(sized) if len(sized) > 1 else None


def _of_the_rival(contest: Contest, open_to_all: Contest) -> list[str]:
    """A win over a chosen rival must not pass for a win over the best."""
    if not contest.rival:
        return []
    if not contest.is_against_rival:
        return [f"The rival {contest.rival} has no classical runs here, so the best one stands in."]
    best, named = open_to_all.best(CLASSICAL), contest.best(CLASSICAL)
    if not best or (named and named.name == best.name):
        return []
    outcome = open_to_all.winner
    result = "it is undecided" if outcome == UNDECIDED else f"the {outcome} side wins"
    return [f"The best classical {contest.noun} is {best.name}. With all taking part, {result}."]


def _evidence(contest: Contest, scaling: Scaling | None) -> dict[str, Any]:
    bests = [each for side in OTHER if (each := contest.best(side))]
    quantum = contest.best(QUANTUM) or next(iter(contest.of_side(QUANTUM)), None)
    found: dict[str, Any] = {
        "seeds": len(contest.seeds),
        "rival": contest.rival if contest.is_against_rival else None,
        "comparison": _comparison(contest.lead),
        "assumes": devices.describe(quantum) if quantum else None,
    }
    ranking = [
        {"name": each.name, "choice": each.choice, "side": each.side, "runs": len(each.runs)}
        | {"passed": sum(map(contest.passed, each.runs.values()))}
        for each in contest.ranking
    ]
    if isinstance(contest, SamplerContest):
        states = {run.verdict for each in bests for run in each.runs.values() if run.is_ranked}
        found |= {"verified": states == {"verified"}, "target_ess": contest.target_ess}
        found["per_step"] = _comparison(contest.per_step.lead)
        for row, each in zip(ranking, contest.ranking, strict=True):
            level = contest.level(each) if contest.can_win(each) else None
            row["seconds"] = level.value if level else None
    if scaling:
        crossover = scaling.crossover
        found["winner_by_size"] = {str(n): each.winner for n, each in scaling.contests.items()}
        found["growth"] = {name: trend.summary() for name, trend in scaling.trends.items()}
        found["crossover"] = crossover._asdict() if crossover and scaling.is_in_sight else None
    return found | {"ranking": ranking}


def _comparison(lead: Lead | None) -> dict[str, Any] | None:
    """The quantum loss over the classical, or less it."""
    if not lead:
        return None
    key, _, is_ratio, _ = lead.criterion
    ends = {"value": lead.value, "low": lead.low, "high": lead.high}
    if is_ratio:
        ends = {name: math.exp(end) if end < 700 else math.inf for name, end in ends.items()}
    return {"by": key, "kind": "ratio" if is_ratio else "difference", **ends}


def _finite(value: Any) -> Any:
    """JSON has no infinity, so an open end is null."""
    if isinstance(value, Mapping):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
