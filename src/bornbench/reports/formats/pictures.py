"""Figures as PNG and PDF."""

import io
from collections.abc import Sequence
from typing import Any

from bornbench.plots.style import styled
from bornbench.reports.blocks import Plot

DPI = 130
_OPTIONS: dict[str, Any] = {"png": {}, "pdf": {"metadata": {"CreationDate": None}}}


@styled()
def pictures(plot: Plot, formats: Sequence[str]) -> dict[str, bytes]:
    """Draw the plot, and return its file in each format, by suffix."""
    figure = plot.draw()
    if isinstance(figure, bytes):
        return {suffix: figure if suffix == "png" else _as_pdf(figure) for suffix in formats}
    found = {}
    for suffix in formats:
        file = io.BytesIO()
        figure.savefig(file, format=suffix, dpi=DPI, **_OPTIONS[suffix])
        figure.set_layout_engine(None)  # once is enough, and it takes half of the time
        found[suffix] = file.getvalue()
    return found


def _as_pdf(png: bytes) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.save(file, "PDF", resolution=DPI, quality=95, creationDate=None, modDate=None)
    return file.getvalue()
