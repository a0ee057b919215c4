"""What a section and its files are called, and what its runs have in common."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from bornbench.reports.axes import CHOICES, INSTANCE_NAMES
from bornbench.reports.blocks import Block, Section
from bornbench.reports.runs import Run, finished, param_values


def subject(runs: Sequence[Run]) -> str:
    """What all the runs have in common."""
    values = param_values(runs)
    fixed = [
        f"{key}={PurePath(*values[key]).name}"
        for key in dict.fromkeys([*CHOICES, *INSTANCE_NAMES, "graph.beta"])
        if len(values.get(key, ())) == 1 and all(key in run.params for run in finished(runs))
    ]
    seeds = len(values.get("seed", ()))
    return (
        f"From {len(runs):,} {'run' if len(runs) == 1 else 'runs'} of bornbench"
        + (f" on {seeds:,} seeds" if seeds > 1 else "")
        + (f", with {', '.join(fixed)}." if fixed else ".")
    )


def named_after(section: Section, blocks: Mapping[str, Block]) -> dict[str, Block]:
    """The blocks, under file names that start with the section's."""
    return {_stem(section, stem): block for stem, block in blocks.items()}


def _stem(section: Section, stem: str) -> str:
    folder, _, name = stem.partition("/")
    return stem if name.startswith(section.name) else f"{folder}/{section.name}-{name}"


def slug(name: str) -> str:
    """The name, fit for a file or an anchor."""
    return re.sub(r"[^a-z0-9_]+", "_", name.lower()).strip("_")[:40] or "sweep"
