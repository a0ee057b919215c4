"""A contest's outcome in plain words."""

import math
from collections.abc import Mapping

from bornbench.errors import counted
from bornbench.reports.runs import mean_of
from bornbench.reports.tallies import weakest
from bornbench.reports.verdict import devices
from bornbench.reports.verdict.contest import UNDECIDED, Contest, Doubt, Lead, was_stopped
from bornbench.reports.verdict.problems import CLASSICAL, OTHER, QUANTUM, Contender, choice_of
from bornbench.reports.verdict.samplers import SamplerContest, missing_time
from bornbench.reports.verdict.timing import misses_of_truth
from bornbench.reports.verdict.words import duration, interval, listed, rounded, times

_MOST_CHARACTERS = 300


def headline(contest: Contest, problem: str) -> str:
    """The verdict as one sentence."""
    if contest.winner == UNDECIDED:
        reason = doubt(contest).reason
        return f"Between quantum and classical it is undecided on {problem}: {reason}."
    side = contest.winner
    best, other = contest.best(side), contest.best(OTHER[side])
    assert best
    if other and contest.lead:
        reason = _comparison(contest, best, other, contest.lead)
    else:
        reason = f"{_title(contest, best)} passed its checks, and {_failure(contest, other)}"
    against = " against the rival that you named" if contest.is_against_rival else ""
    runs, late = best.runs.values(), contest.short_of_time(OTHER[side])
    flags = {
        "no exact answer has verified the winner's draws": weakest(runs) == "unverified",
        "the winner's time is only a lower bound": mean_of(runs, "device_bound"),
        "the winner may have seen the test rows": mean_of(runs, "split_unknown"),
        f"the {OTHER[side]} {listed(late)} had too little time": late,
    }
    if not isinstance(contest, SamplerContest):  # no time is compared
        del flags["the winner's time is only a lower bound"]
    caveats = ", and ".join(text for text, applies in flags.items() if applies)
    caveat = f", though {caveats}" if caveats else ""
    return f"The {side} side wins on {problem}{against}: {reason}{caveat}."


def doubt(contest: Contest) -> Doubt:
    """Of a contest that is undecided."""
    if contest.objection:
        return contest.objection
    for side in OTHER:
        if (champion := contest.champion(side)) and (veto := contest.veto(champion)):
            return veto
    if untimed := _untimed(contest):
        reason = f"{_title(contest, untimed)} passed its checks, but has no time to compare"
        return Doubt(reason, missing_time(untimed))
    if not (obstacle := contest.obstacle()):
        return Doubt(
            f"no {contest.noun} of the side that leads passed its checks on every seed",
            "To settle it, give them larger budgets.",
        )
    first, second = obstacle
    reason = f"{_title(contest, first)} is not surely better than the {second.side} {second.name}"
    best, other, lead = contest.best(first.side), contest.best(second.side), contest.lead
    if contest.share_passed(second) < 1 and isinstance(contest, SamplerContest):
        reason += ", which may only have been stopped too early"
    elif best and other and lead and (seen := lead.seen_by(first.side)).low <= 0 <= seen.value:
        reason = f"{_comparison(contest, best, other, lead)}, which is too close to call"
    return Doubt(reason, contest.remedy(first, second))


def scope(contest: Contest) -> str:
    """What the interval covers."""
    if not contest.lead:
        return ""
    counts = {side: len(contest.defenders(side)) for side in OTHER}
    several = [f"{count} {side}" for side, count in counts.items() if count > 1]
    picking = [f"picking the best of {' and '.join(several)} {contest.noun}s"] if several else []
    is_sampler, seeds = isinstance(contest, SamplerContest), len(contest.seeds)
    is_one = seeds == 1 or getattr(contest, "repeats", False)
    covers = ["the error of the ESS", "noise in timing"] if is_sampler else ["the held-out data"]
    covers += (
        [f"the spread over {seeds:,} {'instances' if is_sampler and not is_one else 'seeds'}"]
        if seeds > 1
        else []
    )
    limit = (
        "It is for this instance alone."
        if is_sampler
        else "With one seed, it leaves out the luck of training."
    )
    return (
        f"The interval allows for {listed([*covers, *picking])}. {limit if is_one else ''}".strip()
    )


def first_fault(contest: Contest) -> str:
    """Why the quantum side has no method that passed, in the words of one of its runs."""
    for each in () if contest.best(QUANTUM) else contest.of_side(QUANTUM):
        for run in each.runs.values():
            if not run.error and run.notes and "misread" not in run.metrics:
                notes = dict.fromkeys([run.notes[0], *misses_of_truth(run)[:1]])
                return f"Why {each.name} failed: {'. '.join(map(_brief, notes))}."
    return ""


def absences(contest: Contest, left_out: Mapping[str, str]) -> list[str]:
    """The methods that could not win, and why."""
    reasons: dict[str, list[str]] = {}
    for each in contest.ranking:
        runs = each.runs.values()
        if lost := [run for run in runs if not contest.passed(run)]:
            labels = {"failed": "failed the checks", "copy": "copied the training rows"}
            what = listed(
                ("ran out of time" if was_stopped(run) else "did not finish")
                if run.error
                else labels.get(run.label, "may have seen the test rows")
                for run in lost
            )
            share = f" on {len(lost)} of {len(runs)} seeds" if len(runs) > 1 else ""
            reasons.setdefault(what + share, []).append(each.name)
    clauses = [f"{listed(names)} {reason}" for reason, names in reasons.items()]
    found = [f"These cannot win: {'; '.join(clauses)}."] if clauses else []
    if contest.unsolved:
        found.append(f"Left out: {counted(contest.unsolved, 'seed')} on which nothing passed.")
    if left_out:
        clauses = [f"{name} ({_brief(reason)})" for name, reason in left_out.items()]
        found.append(f"Not run: {'; '.join(clauses)}.")
    return found


def _brief(reason: str) -> str:
    text = " ".join(reason.split()).rstrip(".")
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"


def _untimed(contest: Contest) -> Contender | None:
    """The best of a side, if no method of that side has a time."""
    if isinstance(contest, SamplerContest):
        for side in OTHER:
            if not any(contest.timings[each] for each in contest.defenders(side)):
                return contest.best(side)
    return None


def _comparison(contest: Contest, best: Contender, other: Contender, lead: Lead) -> str:
    lead = lead.seen_by(best.side)
    first, second = _title(contest, best), _title(contest, other, brief=True).removesuffix(",")
    if math.isinf(lead.value):
        return f"{first} allows every held-out row, and {second}, rules some out"
    show = times if lead.criterion.is_ratio else rounded
    ends = interval(lead.low, lead.high, show)
    size, words = show(lead.value), lead.criterion.words
    if isinstance(contest, SamplerContest):
        draws = f"the equivalent of {contest.target_ess:,g} independent draws"
        return f"{first} makes {draws} {size} times faster{ends} than {second}"
    if lead.criterion.is_ratio:
        return f"{first} has an {words} {size} times lower{ends} than {second}"
    return f"{first} leads {second}, by {size}{lead.criterion.unit}{ends} in {words}"


def _title(contest: Contest, contender: Contender, brief: bool = False) -> str:
    """Such as 'the best classical sampler, gibbs,'."""
    is_sampler = isinstance(contest, SamplerContest)
    where = devices.where(contender) if contender.side == QUANTUM and is_sampler else ""
    own = contest.of_side(contender.side)
    best = "best " if len(own) > 1 and contender is contest.best(contender.side) else ""
    noun = "one" if brief else contest.noun
    return f"the {best}{contender.side} {noun}, {contender.name}{where},"


def _failure(contest: Contest, other: Contender | None) -> str:
    side = OTHER[contest.winner]
    if other:
        return f"no {side} {contest.noun} did so on every seed"
    names = listed(each.name for each in contest.of_side(side))
    runs = [run for each in contest.of_side(side) for run in each.runs.values()]
    if all(choice_of(run) == "file" and misses_of_truth(run) for run in runs):
        return f"the {side} draws in {names} do not follow the model"
    done = all(not run.error for run in runs)
    failure = f"every {side} run{'' if done else ' that finished'} failed them ({names})"
    if isinstance(contest, SamplerContest) and side == CLASSICAL:
        spent = [
            found.total for each in contest.defenders(side) if (found := contest.typical(each))
        ]
        failure += f", each chain after at least {duration(min(spent))}" if spent else ""
    return failure
