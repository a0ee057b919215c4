"""The pages of the docs, and the examples in them."""

import re

from bornbench.harness.config.catalogue import SHIPPED

PAGES = [SHIPPED / "README.md", *sorted((SHIPPED / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
