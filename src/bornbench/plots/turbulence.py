"""Pictures of generated fields beside the true ones."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

import numpy as np

from bornbench.experiments.result import Artifact
from bornbench.generators.field_base import TrainedFlow
from bornbench.metrics.field_scores import Statistics, TrueFields, histograms
from bornbench.metrics.field_statistics import ORDERS, separations

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = 6
_FRAMES = 40
_PANEL_PIXELS = 192
_MAX_TRAJECTORIES = 50
_TRUE = {"color": "black", "label": "true"}
_MADE = {"color": "C1", "label": "generated"}
_FLOOR = {"color": "C0", "linestyle": ":", "label": "true, through the codec"}


def pictures(
    trained: TrainedFlow,
    anchor_times: np.ndarray,
    times: np.ndarray,
    truth: TrueFields,
    made: Statistics,
    quantised: Statistics,
) -> dict[str, Artifact]:
    from matplotlib.figure import Figure

    low, high = np.nanquantile(truth.fields[_evenly(times, _FRAMES)], [0.002, 0.998])
    label = "generated" if trained.follows_time else "generated, at no given time"
    figure = Figure(figsize=(11, 7), dpi=80)
    figure.subplots_adjust(0.07, 0.08, 0.98, 0.95, wspace=0.2, hspace=0.33)
    _histograms(figure.add_subplot(221), truth.fields, made.fields)
    _spectra(figure.add_subplot(222), truth.statistics, made, quantised)
    _structure(figure.add_subplot(223), truth.statistics, made)
    if trained.follows_time:
        plot = figure.add_subplot(224)
        for name, fluctuations in ("fields", False), ("fluctuations", True):
            plot.plot(times, truth.correlations(made.fields, fluctuations), ".", label=name)
        _mark(plot, anchor_times)
        plot.set(title="Correlation with the true field", ylim=(None, 1.02))
        plot.legend(loc="best")
    drawn: dict[str, Artifact] = {
        "fields.png": _fields(times, truth.fields, made.fields, (low, high), label),
        "fields.gif": _animation(times, truth.fields, made.fields, (low, high)),
        "statistics.png": figure,
    }
    every = np.linspace(anchor_times[0], max(anchor_times[-1], times[-1]), 200)
    every = np.union1d(every, anchor_times)
    if (latents := trained.latents(every)) is not None:
        moving = np.sort(np.argsort(-np.std(latents, axis=0))[:_MAX_TRAJECTORIES])
        paths = np.asarray(latents)[:, moving]
        drawn["latents.png"] = _latents(every, paths, np.shape(latents)[1], anchor_times)
        drawn["latents.npz"] = {"times": every, "latents": paths, "anchor_times": anchor_times}
    return drawn


def _evenly(times: np.ndarray, most: int) -> np.ndarray:
    return np.linspace(0, len(times) - 1, min(most, len(times))).round().astype(int)


def _fields(
    times: np.ndarray, true: np.ndarray, made: np.ndarray, span: tuple[float, float], label: str
) -> Figure:
    from matplotlib.figure import Figure

    # The middles of equal stretches: the first and last times lie next to anchors.
    count = min(_COLUMNS, len(times))
    shown = ((np.arange(count) + 0.5) * len(times) / count).astype(int)
    figure = Figure(figsize=(12, 4.2), dpi=80)
    for row, (name, fields) in enumerate([("true", true), (label, made)]):
        for column, index in enumerate(shown):
            box = 0.03 + 0.15 * column, 0.48 - 0.45 * row, 0.145, 0.43
            plot = figure.add_axes(box, xticks=[], yticks=[], facecolor="lightgrey")
            image = plot.imshow(fields[index], origin="lower", aspect="auto", clim=span)
            plot.set(title=f"frame {times[index]}" * (row == 0), ylabel=name * (column == 0))
    figure.colorbar(image, cax=figure.add_axes((0.935, 0.03, 0.012, 0.88)))
    return figure


def _animation(
    times: np.ndarray, true: np.ndarray, made: np.ndarray, span: tuple[float, float]
) -> bytes:
    from matplotlib import colormaps
    from PIL import Image, ImageDraw, ImageFont

    black, white, size, header = 254, 255, _PANEL_PIXELS, 16
    colours = colormaps["viridis"](np.linspace(0, 1, black), bytes=True)[:, :3]
    palette = colours.tobytes() + bytes([0, 0, 0, 255, 255, 255])
    font = ImageFont.load_default()
    frames = []
    for index in _evenly(times, _FRAMES):
        frame = Image.new("P", (2 * size + 4, size + header), white)
        frame.putpalette(palette)
        panels = (f"true, frame {times[index]}", true, 0), ("generated", made, size + 4)
        for title, fields, left in panels:
            field = fields[index, ::-1]
            shades = np.where(np.isnan(field), white, np.interp(field, span, (0, black - 1)))
            panel = Image.frombytes("P", field.shape[::-1], shades.astype(np.uint8).tobytes())
            frame.paste(panel.resize((size, size)), (left, header))
            ImageDraw.Draw(frame).text((left + 2, 2), title, black, font)
        frames.append(frame)
    file = io.BytesIO()
    frames[0].save(
        file, "GIF", save_all=True, append_images=frames[1:], duration=120, loop=0, optimize=False
    )
    return file.getvalue()


def _histograms(plot: Axes, true: np.ndarray, made: np.ndarray) -> None:
    edges, *shares = histograms(true, made)
    for each, style in zip(shares, (_TRUE, _MADE), strict=True):
        plot.stairs(each, edges, **style)  # type: ignore[arg-type]
    plot.set(title="Values", xlabel="value", ylabel="share of cells")
    plot.legend(loc="upper right")


def _spectra(plot: Axes, true: Statistics, made: Statistics, quantised: Statistics) -> None:
    waves = np.arange(1, len(true.spectrum) + 1)
    for each, style in (true, _TRUE), (made, _MADE), (quantised, _FLOOR):
        plot.plot(waves, _log10(each.spectrum), **style)  # type: ignore[arg-type]
    _octaves(plot, waves[-1])
    plot.set(title="Energy spectrum", xlabel="waves per domain", ylabel="log10 of power / variance")
    plot.legend(loc="lower left")


def _structure(plot: Axes, true: Statistics, made: Statistics) -> None:
    lags = separations(*true.fields.shape[1:])
    for row, order in enumerate(ORDERS):
        for each, style in (true, _TRUE), (made, _MADE):
            values = _log10(each.structure[row]) / order
            name = f"p = {order}" if each is true else None
            plot.plot(lags, values, "-" + "os^"[row], color=style["color"], label=name, ms=4)
    _octaves(plot, lags[-1])
    plot.set(title="Structure functions", xlabel="separation in cells")
    plot.set_ylabel("log10 of S_p^(1/p) / deviation")
    plot.legend(loc="lower right")


def _log10(values: np.ndarray) -> np.ndarray:
    return np.log10(np.where(values > 0, values, np.nan))


def _octaves(plot: Axes, highest: int) -> None:
    """Plain labels: those of a log axis need the maths parser, which is slow to start."""
    ticks = 2 ** np.arange(int(highest).bit_length())
    plot.set_xscale("log")
    plot.set_xticks(ticks, map(str, ticks))
    plot.minorticks_off()


def _mark(plot: Axes, anchor_times: np.ndarray) -> None:
    upright = plot.get_xaxis_transform()
    plot.vlines(anchor_times, 0, 1, colors="lightgrey", transform=upright, zorder=0)
    plot.set_xlabel("frame (lines mark the anchors)")


def _latents(times: np.ndarray, paths: np.ndarray, total: int, anchor_times: np.ndarray) -> Figure:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.5), dpi=80)
    plot = figure.add_subplot()
    plot.plot(times, paths, linewidth=0.9)
    _mark(plot, anchor_times)
    part = f": the {paths.shape[1]} of {total:,} that move most"
    plot.set_title("Latent coordinates" + part * (paths.shape[1] < total))
    return figure
