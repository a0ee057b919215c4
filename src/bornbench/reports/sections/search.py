"""A search's section, from the files that it left in the store."""

from functools import partial

from bornbench.reports.archive import Archive
from bornbench.reports.blocks import Block, Listing, Plot, Section
from bornbench.reports.provenance import build_of, when
from bornbench.reports.sections.naming import named_after, slug
from bornbench.tracking import Record
from bornbench.tracking.tags import ERROR_TAG, SWEEP_TAG

_SEARCH_FIGURES = {
    "history": "Trials in order",
    "importance": "Which keys matter",
    "pareto": "Pareto front",
}


def section_of_search(archive: Archive, parent: Record) -> Section:
    """Its summary, winner and figures."""
    section = Section(f"{slug(parent.tags[SWEEP_TAG])}-{parent.id[:6]}", parent.name)
    section.remarks.append(
        f"Code {build_of(parent)}, {when(parent.started)}. Its trials enter no other table."
    )
    if parent.status == "FAILED" and ERROR_TAG in parent.tags:
        section.warnings.append(f"This search failed. {parent.tags[ERROR_TAG]}")
    elif parent.status != "FINISHED":
        section.warnings.append(
            f"This search is {parent.status.lower()}. The same command goes on with it."
        )
    name = parent.tags[SWEEP_TAG]
    own = (job.id for job in archive.jobs if job.tags.get(SWEEP_TAG) == name)
    if any(archive.objections[each].shown_wrong for each in archive.objections.keys() & own):
        section.warnings.append(
            f"Some runs of {name} are shown wrong by others. The files below date from the end of "
            "the search; the same command ranks its trials afresh."
        )
    blocks: dict[str, Block] = {}
    for name, title in ("summary.txt", "Summary"), ("best.yaml", "The winner, as a sweep"):
        if text := archive.file(parent, name):
            blocks[f"listings/{name}"] = Listing(title, text.decode(errors="replace"))
    for name, title in _SEARCH_FIGURES.items():
        if picture := archive.file(parent, f"{name}.png"):
            blocks[f"figures/{name}"] = Plot(title, partial(bytes, picture))
    if parent.status == "FINISHED" and not blocks:
        section.warnings.append("Its summary and figures cannot be read from the store.")
    section.blocks = named_after(section, blocks)
    return section
