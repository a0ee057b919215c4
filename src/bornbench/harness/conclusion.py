"""What a sweep shows when it ends: a summary, and the tables and figures of its parent run."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from bornbench.digests import digest
from bornbench.harness.config.plan import Plan
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.recorder import Parent, machine_tags
from bornbench.harness.output import save, say, show_as_latest, warn
from bornbench.reports import Run, summarise
from bornbench.reports.archive import Archive
from bornbench.reports.blocks import Section
from bornbench.reports.files import figure_names, sweep_files
from bornbench.reports.runs import finished, timed_on_one_machine
from bornbench.reports.tallies import meanings, tally
from bornbench.reports.verdict import Verdict, decide, has_both_sides, split_problems
from bornbench.reports.verdict.contest import UNDECIDED
from bornbench.reports.views import sweep_section
from bornbench.tracking import Record, Store
from bornbench.tracking.reading import read_file, read_records
from bornbench.tracking.tags import DESCRIPTION_TAG, SHOWN_TAG, WINNER_TAG, machine_in

_MAX_VERDICTS = 12


class Conclusion:
    """The summary and the files of a sweep whose jobs have all ended."""

    last_words = ""  # for the very end of the command's output

    def __init__(
        self, plan: Plan, parent: Parent, outcomes: Mapping[str, Outcome], store: Store
    ) -> None:
        self._plan, self._parent = plan, parent
        found = [outcomes[job.identity] for job in plan.jobs]
        runs = [
            Run(job.name, job.params, outcome.metrics, outcome.notes, outcome.error)
            for job, outcome in zip(plan.jobs, found, strict=True)
        ]
        runs = _held_against_the_store(runs, [job.identity for job in plan.jobs], store)
        here = machine_in(machine_tags(plan.options.threads))
        self._runs = timed_on_one_machine(runs, [outcome.ran_on or here for outcome in found])
        self.failed_checks = sum(run.verdict == "failed" for run in finished(self._runs))

    @cached_property
    def summary(self) -> str:
        options = self._plan.options
        return summarise(self._runs, self._plan.headline, options.tables, options.asked)

    @cached_property
    def stamp(self) -> str:
        return digest([self.summary, self._plan.options.tables, self._plan.options.figures])

    @property
    def tags(self) -> dict[str, str]:
        """For the parent run. It names a winner if all its problems have the same."""
        if not (verdicts := self._verdicts):
            return {SHOWN_TAG: self.stamp}
        winners = {each.winner for each in verdicts}
        return {
            SHOWN_TAG: self.stamp,
            WINNER_TAG: winners.pop() if len(winners) == 1 else UNDECIDED,
            DESCRIPTION_TAG: "\n\n".join(each.sentence for each in verdicts),
        }

    def recalled(self, store: Store) -> dict[str, bytes] | None:
        """The figures that a finished parent has of these very results, which spares drawing."""
        if not (latest := self._current_parent(store)):
            return None
        names = figure_names(self._section)
        files = {name: read_file(store, latest, name) or b"" for name in names}
        return files if all(files.values()) else None

    def made(self) -> dict[str, bytes]:
        if not self._has_files:
            return {}
        title = self._parent.name or self._runs[0].name
        overview = f"Runs: {tally(self._runs)}. {meanings(self._runs)}".strip()
        files = sweep_files(title, overview, self._section, self._verdicts)
        for remark in self._section.warnings:
            warn(f"Note: {remark}")
        return files | {"summary.txt": f"{self.summary}\n".encode()}

    def save(self, files: Mapping[str, bytes]) -> None:
        """The summary and the figures: in the user's folder, or one that no other sweep has."""
        if not (self._has_files or self._plan.folder):
            return
        own = Path("outputs", self._plan.name, digest([self._parent.identity, self.stamp])[:8])
        folder = self._plan.folder or own
        save(folder / "summary.txt", f"{self.summary}\n".encode())
        figures = [name for name in files if name.endswith(".png")]
        for name in figures:
            save(folder / name, files[name])
        if not self._plan.folder:
            show_as_latest(folder, ["summary.txt", *figures])
        if figures:
            say("".join(f"\nFigure: {folder / name}" for name in figures))

    @cached_property
    def _verdicts(self) -> list[Verdict]:
        """On the problems that both sides were given, if they are few."""
        contests = {
            k: runs for k, runs in split_problems(self._runs).items() if has_both_sides(runs)
        }
        if len(contests) > _MAX_VERDICTS:
            return []
        rival = self._plan.options.rival
        try:
            return [decide(runs, rival=rival, problem=name) for name, runs in contests.items()]
        except (ArithmeticError, LookupError, ValueError) as error:  # the tables are still wanted
            warn(f"Note: the sweep has no verdict ({type(error).__name__}: {error}).")
            return []

    def _current_parent(self, store: Store) -> Record | None:
        latest = store.patiently(partial(self._parent.earlier_run, store))
        shows_these = latest and latest.tags.get(SHOWN_TAG) == self.stamp
        return latest if latest and shows_these and latest.status == "FINISHED" else None

    @property
    def _has_files(self) -> bool:
        return len(self._runs) > 1 or bool(self._plan.options.figures)

    @cached_property
    def _section(self) -> Section:
        options = self._plan.options
        return sweep_section(
            self._runs, self._plan.headline, options.tables, options.figures, options.asked
        )


def _held_against_the_store(
    runs: Sequence[Run], identities: Sequence[str], store: Store
) -> list[Run]:
    """Samplers' runs face all others on their models, of this command or of an earlier one."""
    if [run.verdict for run in runs] == ["verified"]:  # none could refute it, so spare the reading
        return list(runs)
    sizes = {run.metrics.get("n_variables", 0) for run in runs if run.is_sampler} - {0}
    archive = Archive(store, [each for size in sizes for each in read_records(store, int(size))])
    return [
        run if run.error else archive.objection_to(identity).applied(run)
        for run, identity in zip(runs, identities, strict=True)
    ]
