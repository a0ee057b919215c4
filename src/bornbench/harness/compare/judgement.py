"""How a comparison ends: the verdict, as text, as JSON, as a page and on the parent run."""

import json
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from bornbench.digests import digest
from bornbench.harness.compare.budget import NO_ROOM, Entrant, Entry
from bornbench.harness.conclusion import Conclusion
from bornbench.harness.config.plan import Plan
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.recorder import Parent
from bornbench.harness.output import save
from bornbench.reports import Run
from bornbench.reports.blocks import ReportTable
from bornbench.reports.files import PAGE, verdict_files
from bornbench.reports.formats.text import WIDTH, as_text, messages, plain
from bornbench.reports.verdict import Verdict, decide, split_problems
from bornbench.reports.verdict.contest import UNDECIDED
from bornbench.reports.verdict.problems import QUANTUM, choice_of, side_of
from bornbench.tracking import Store

_JSON = "verdict.json"
_TABLE_WIDTH = 125


class Judgement(Conclusion):
    """The verdict on each problem of a comparison. `entrants` are its lineup's."""

    def __init__(
        self,
        plan: Plan,
        parent: Parent,
        outcomes: Mapping[str, Outcome],
        store: Store,
        entrants: Sequence[Entrant],
    ) -> None:
        super().__init__(plan, parent, outcomes, store)
        self._entrants = entrants
        ends = [(outcomes[job.identity], job) for job in plan.jobs]
        pairs = list(zip(self._runs, ends, strict=True))
        self._refused = {id(run) for run, (end, _) in pairs if end.cause == "refusal"}
        self._crashed = [
            r for r, (end, job) in pairs if end.error and not end.is_withdrawal_of(job)
        ]
        self.failed_checks = 0  # the ranking shows them
        name = re.sub(r"[^\w.-]+", "_", plan.subjects[0])[:40]
        self._folder = plan.folder or Path("outputs", plan.name, f"{name}-{parent.identity[:8]}")
        sentences = [_wrapped(each.sentence) for each in self._verdicts]
        places = f"Report: {self._folder / PAGE}, with {_JSON} beside it."
        self.last_words = "\n\n".join([places, *sentences])

    @cached_property
    def summary(self) -> str:
        parts = []
        for verdict in self._verdicts:
            tables = [each for each in verdict.blocks.values() if isinstance(each, ReportTable)]
            parts += [_fitted(table) for table in tables if not table.folded]
            parts.append("\n".join(_wrapped(detail, "- ") for detail in verdict.details))
        errors = [(run.name, run.error or "") for run in self._crashed]
        return "\n\n".join(filter(None, [*parts, messages("Errored", errors)]))

    @cached_property
    def stamp(self) -> str:
        return digest(self._whole.to_json())

    def recalled(self, store: Store) -> dict[str, bytes] | None:
        return self.made() if self._current_parent(store) else None

    def made(self) -> dict[str, bytes]:
        runs, options = replace(self._section, name="runs", title="All runs"), self._plan.options
        if not (options.tables or options.figures):
            # Ratios of the ESS mean nothing between runs that were stopped at a target.
            runs.blocks = {
                stem: replace(block, folded=True)
                for stem, block in runs.blocks.items()
                if isinstance(block, ReportTable) and "paired" not in stem
            }
        text = "\n\n".join([*(_wrapped(each.sentence) for each in self._verdicts), self.summary])
        texts = {_JSON: self._whole.to_json(), "summary.txt": f"{text}\n"}
        return verdict_files(self._whole, [runs]) | {k: v.encode() for k, v in texts.items()}

    def save(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            save(self._folder / name, content)

    @cached_property
    def _verdicts(self) -> list[Verdict]:
        # Entries are sorted into problems as unfinished runs of their instances would be.
        absent = [
            (Run("", entry.problem.params, {}, error="Not run."), entry)
            for entrant in self._entrants
            for entry in entrant.entries
        ]
        entry_of = {id(run): entry for run, entry in absent}
        verdicts = []
        for name, members in split_problems([*self._runs, *(run for run, _ in absent)]).items():
            entries = {id(entry_of[id(run)]) for run in members if id(run) in entry_of}
            runs = [run for run in members if id(run) not in entry_of]
            verdicts += [self._decided(name, runs, entries)] if runs else []
        return verdicts

    def _decided(self, problem: str, runs: Sequence[Run], entries: Collection[int]) -> Verdict:
        entrants = [
            replace(each, entries=[entry for entry in each.entries if id(entry) in entries])
            for each in self._entrants
        ]
        reasons = {choice_of(r): _cause(r.error or "") for r in runs if id(r) in self._refused}
        reasons = left_out(entrants) | reasons
        refused = [run.params for run in runs if id(run) in self._refused]
        runs = [run for run in runs if id(run) not in self._refused]
        alike = {
            ", ".join(name for name in reasons if reasons[name] == reason): reason
            for reason in reasons.values()
        }
        skipped = [
            {**entry.problem.params, group: each.contender.name}
            for each in entrants
            for entry in each.entries
            for group in ["sampler" if "sampler" in entry.problem.params else "model"]
            if entry.reason
        ]
        verdict = decide(
            [*runs, *_missing_seeds(runs, [*refused, *skipped])],
            left_out=alike,
            problem=problem,
            **{**self._plan.question, "held_back": held_back(entrants)},
        )
        cuts = [cut for each in entrants for cut in _cuts(each, runs)]
        evidence = {**verdict.evidence, "left_out": reasons, "cut_by_budget": cuts}
        return replace(verdict, details=[*verdict.details, *cuts], evidence=evidence)

    @cached_property
    def _whole(self) -> Verdict:
        """Over several problems, a side or a method wins only if it wins them all."""
        if len(verdicts := self._verdicts) == 1:
            return verdicts[0]

        def common(key: str) -> str | None:
            values = {getattr(each, key) for each in verdicts}
            return values.pop() if len(values) == 1 else None

        return Verdict(
            common("winner") or UNDECIDED,
            common("best_classical"),
            common("best_quantum"),
            " ".join(each.sentence for each in verdicts),
            [f"{each.problem}: {detail}" for each in verdicts for detail in each.details],
            ", ".join(each.problem for each in verdicts),
            {"verdicts": [json.loads(each.to_json()) for each in verdicts]},
            {
                f"{stem}_{number}": replace(block, title=f"{each.problem}: {block.title}")
                for number, each in enumerate(verdicts, 1)
                for stem, block in each.blocks.items()
            },
        )


def left_out(entrants: Sequence[Entrant]) -> dict[str, str]:
    """Why each contender is missing from some or all of its instances."""
    reasons = {}
    for entrant in entrants:
        if missing := [entry for entry in entrant.entries if entry.reason]:
            reasons[entrant.contender.name] = _where(missing, entrant) + _cause(missing[0].reason)
    return reasons


def _where(missing: Sequence[Entry], entrant: Entrant) -> str:
    return f"On {len(missing)} of {len(entrant.entries)} instances: " if entrant.entered else ""


def _cause(message: str) -> str:
    """The first sentence. The rest of a refusal advises on choices that compare makes itself."""
    return re.split(r"(?<=\.) (?=[A-Z])", message, maxsplit=1)[0]


def held_back(entrants: Sequence[Entrant]) -> dict[str, str]:
    """The side of each contender that the budget left out or cut short."""
    return {each.contender.name: each.side for each in entrants if _was_held_back(each)}


def _was_held_back(entrant: Entrant) -> bool:
    """By the budget. A chain that it stopped is judged by the time that it spent."""
    is_cut = entrant.limit and any(entry.work.key == "train.steps" for entry in entrant.entered)
    # A sampler whose run is too long has lost on time, which is no score of a model.
    return bool(is_cut) or any(
        entry.reason == NO_ROOM or ("compare.budget" in entry.reason and "model" in entry.point)
        for entry in entrant.entries
    )


def _missing_seeds(runs: Sequence[Run], absent: Sequence[Mapping[str, str]]) -> Iterator[Run]:
    """A quantum method that entered only some instances of a size must not win on those."""
    quantum = {(choice_of(r), r.params.get("n")): r for r in runs if side_of(r) == QUANTUM}
    for params in absent:
        if like := quantum.get((choice_of(Run("", params, {})), params.get("n"))):
            yield Run("", {**like.params, "seed": params["seed"]}, {}, error="It was left out.")


def _cuts(entrant: Entrant, runs: Sequence[Run]) -> Iterator[str]:
    """What a larger budget might change."""
    if not (entrant.limit and entrant.entered):
        return
    name, work = entrant.contender.name, entrant.entered[0].work
    own = [run for run in runs if choice_of(run) == name and not run.error]
    if work.key == "train.steps":
        yield f"compare.budget held {name} to {entrant.limit:,} of its {work.usual:,} steps."
    elif short := sum(_ran_out(run, entrant.limit) for run in own):
        yield (
            f"compare.budget stopped {name} at {entrant.limit:.2g} updates, short of its target, "
            f"in {short} of {len(own)} runs."
        )


def _ran_out(run: Run, limit: int) -> bool:
    spent = sum(run.metrics.get(f"{stage}updates", 0) for stage in ("", "pilot_", "tuning_"))
    target = float(run.params.get("sampler.target_ess", 0))
    return spent > limit / 2 and (not run.is_ranked or run.metrics.get("ess_worst", 0) < target)


def _fitted(table: ReportTable) -> str:
    """Columns go, from the last but one, until it fits a terminal. The page has them all."""
    text = as_text(table)
    if max(map(len, text.splitlines()[1:]), default=0) <= _TABLE_WIDTH or len(table.headers) < 6:
        return text
    rows = [{k: v for k, v in row.items() if k != table.headers[-2]} for row in table.rows]
    return _fitted(replace(table, rows=rows))


def _wrapped(text: str, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return textwrap.fill(
        bullet + plain(text), WIDTH, subsequent_indent=indent, break_on_hyphens=False
    )
