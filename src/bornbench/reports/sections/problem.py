"""A problem's section: its verdict, and one table of all the commands that ran it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from bornbench.reports import generic
from bornbench.reports.blocks import Headline, Section
from bornbench.reports.opening import headline, verdict_section
from bornbench.reports.pooling import Problem
from bornbench.reports.runs import Run
from bornbench.reports.sections.naming import named_after, slug
from bornbench.reports.tallies import tally
from bornbench.reports.verdict import decide, has_both_sides, side_of
from bornbench.reports.verdict.problems import CLASSICAL
from bornbench.reports.views import subject

MAX_SWEEPS = 40  # besides those of the papers


class ProblemSections:
    """Gives each problem its verdict, and one table if its runs come from several commands."""

    def __init__(self, asked: generic.Asked) -> None:
        self.verdicts: list[Headline] = []
        self._asked, self._names = asked, Counter[str]()

    def of(self, found: Iterable[Problem], paper: str = "") -> list[Section]:
        """A problem that was run under several versions of the code shows only the newest."""
        sections: list[Section] = []
        shown: dict[tuple[str, bool], list[Problem]] = {}
        for problem in found:
            asked = self._asked.after(*(sweep.asked for sweep in problem.sweeps))
            # One command's rival must not stand in for the best of all commands.
            asked = replace(asked, rival=self._asked.rival)
            is_contest = has_both_sides(problem.runs, asked.sides)
            # A name tells a problem only from the others of its own code.
            namesakes = shown.setdefault((problem.name, is_contest), [])
            apart = [problem.settings_unlike(each) for each in namesakes]
            if (is_contest or problem.is_scattered) and all(apart):
                namesakes.append(problem)
                name = " ".join([problem.name, *sorted(set().union(*apart))])
                sections.append(
                    self._section(replace(problem, name=name), asked, is_contest, paper)
                )
            if len(sections) == MAX_SWEEPS:
                break
        return sections

    def _section(
        self, problem: Problem, asked: generic.Asked, is_contest: bool, paper: str
    ) -> Section:
        name = f"problem_{slug(problem.name)}"
        self._names[name] += 1
        name += f"_{self._names[name]}" if self._names[name] > 1 else ""
        section = Section(name, problem.name, subject=subject(problem.runs))
        if is_contest:
            classical = [run for run in problem.runs if side_of(run, asked.sides) == CLASSICAL]
            rival = asked.rival if asked.rival in methods_of(classical) else None
            try:
                verdict = decide(
                    problem.runs,
                    sides=asked.sides,
                    held_back=asked.held_back,
                    rival=rival,
                    problem=problem.name,
                )
            except (ArithmeticError, LookupError, ValueError) as error:
                section.warnings.append(f"It has no verdict ({type(error).__name__}: {error}).")
            else:
                title = problem.name + (f", as in t{paper[1:]}" if paper else "")
                section = verdict_section(verdict := replace(verdict, problem=title), name)
                section.remarks.insert(0, verdict.sentence)
                self.verdicts.append(headline(verdict, section))
        if problem.is_scattered and not paper:
            leading = dict.fromkeys(each for sweep in problem.sweeps for each in sweep.headline)
            metrics = generic.chosen_metrics(problem.runs, list(leading), asked.extra_columns)
            table = generic.means(problem.runs, metrics)
            section.blocks["tables/together"] = replace(table, title=f"{table.title}, all commands")
            for table in generic.comparisons(problem.runs, metrics, asked.rival):
                section.blocks["tables/together_compared"] = table
        names = ", ".join(dict.fromkeys(sweep.name for sweep in problem.sweeps))
        section.remarks.append(f"Runs: {tally(problem.runs)}. They are filed under {names}.")
        section.title = section.title or "All commands"
        section.blocks = named_after(section, section.blocks)
        return section


def methods_of(runs: Sequence[Run]) -> set[str]:
    """The choices of method that the runs made."""
    return {run.params[key] for run in runs for key in generic.METHODS if key in run.params}
