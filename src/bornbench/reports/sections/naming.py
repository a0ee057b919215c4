"""What a section and its files are called."""

import re
from collections.abc import Mapping

from bornbench.reports.blocks import Block, Section


def named_after(section: Section, blocks: Mapping[str, Block]) -> dict[str, Block]:
    """The blocks, under file names that start with the section's."""
    return {_stem(section, stem): block for stem, block in blocks.items()}


def _stem(section: Section, stem: str) -> str:
    folder, _, name = stem.partition("/")
    return stem if name.startswith(section.name) else f"{folder}/{section.name}-{name}"


def slug(name: str) -> str:
    """The name, fit for a file or an anchor."""
    return re.sub(r"[^a-z0-9_]+", "_", name.lower()).strip("_")[:40] or "sweep"
