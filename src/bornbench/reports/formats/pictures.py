"""Figures as PNG and PDF."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

from bornbench.reports.blocks import Plot

DPI = 130
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a file's name may hold dollar signs
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "0.92",
    "legend.frameon": False,
    "lines.markersize": 5,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}
_OPTIONS: dict[str, Any] = {"png": {}, "pdf": {"metadata": {"CreationDate": None}}}


def pictures(plot: Plot, formats: Sequence[str]) -> dict[str, bytes]:
    """By suffix. The user's matplotlibrc is set aside, as it might send their text through TeX."""
    import matplotlib

    defaults = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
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
