"""A verdict as the top of a page, and as the section that backs it."""

from collections.abc import Sequence

from bornbench.reports.blocks import Headline, Plot, Section
from bornbench.reports.verdict import Verdict

TITLE = "Does the quantum method beat the classical one?"
NO_VERDICT = Headline(
    "No model or data set here was given to both a quantum and a classical method. "
    "To run both sides, use bornbench compare.",
    label="No verdict yet",
)
_OUTCOMES = {"classical": "classical wins", "quantum": "quantum wins", "undecided": "undecided"}


def headline(verdict: Verdict, section: Section | None = None) -> Headline:
    """Its sentence, under its problem and its outcome."""
    label = ": ".join(filter(None, [verdict.problem, _OUTCOMES[verdict.winner]]))
    return Headline(verdict.sentence, section, label)


def verdict_section(verdict: Verdict, name: str) -> Section:
    """Its details, tables and figures."""
    blocks = dict(verdict.blocks)
    return Section(name, verdict.problem, list(verdict.details), blocks, subject=verdict.sentence)


def first_figure(sections: Sequence[Section]) -> str:
    """Its stem, or nothing."""
    stems = (k for each in sections for k, block in each.blocks.items() if isinstance(block, Plot))
    return next(stems, "")
