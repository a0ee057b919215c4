"""The figures of a flow: generated fields beside the true ones, their statistics, and latents."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bornbench.metrics.field_scores import Statistics, TrueFields, histograms
from bornbench.metrics.field_statistics import ORDERS, separations
from bornbench.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FRAMES = 40
_PANEL_PIXELS = 192
_MAX_TRAJECTORIES = 50
_TRUE: style.Look = {"color": "black", "label": "true"}
_GENERATED: style.Look = {"color": style.ORANGE, "label": "generated"}
_FLOOR: style.Look = {"color": style.BLUE, "linestyle": ":", "label": "true, through the codec"}


def pictures(
    trained: Any,
    anchor_times: np.ndarray,
    times: np.ndarray,
    truth: TrueFields,
    generated: Statistics,
    quantised: Statistics,
) -> dict[str, Any]:
    """The figures of one run of a trained flow, and its latents, by file name."""
    name = "generated" if trained.follows_time else "generated, at no given time"
    stacks = {"true": truth.fields, name: generated.fields}
    shown = spread_frames(len(times), 6)
    correlations = {
        kind: truth.correlations(generated.fields, kind == "fluctuations")
        for kind in (("fields", "fluctuations") if trained.follows_time else ())
    }
    statistics = truth.statistics, generated, quantised
    artifacts: dict[str, Any] = {
        "fields.png": fields_figure(times[shown], {k: v[shown] for k, v in stacks.items()}, 1),
        "fields.gif": _animation(times, truth.fields, generated.fields),
        "statistics.png": _statistics(statistics, correlations, times, anchor_times),
    }
    every = np.linspace(anchor_times[0], max(anchor_times[-1], times[-1]), 200)
    every = np.union1d(every, anchor_times)
    if (latents := trained.latents(every)) is not None:
        moving = np.sort(np.argsort(-np.std(latents, axis=0))[:_MAX_TRAJECTORIES])
        paths, total = np.asarray(latents)[:, moving], np.shape(latents)[1]
        title = f"The {len(moving)} of {total:,} latents that move most"
        title = title if len(moving) < total else "Latent coordinates"
        artifacts["latents.png"] = latents_figure({title: (every, paths, anchor_times)})
        artifacts["latents.npz"] = {"times": every, "latents": paths, "anchor_times": anchor_times}
    return artifacts


def spread_frames(total: int, most: int) -> np.ndarray:
    """The middles of equal stretches of frames: the first and last lie next to anchors."""
    count = min(most, total)
    return ((np.arange(count) + 0.6) * total / count).astype(int)


@style.styled()
def fields_figure(times: np.ndarray, stacks: Mapping[str, np.ndarray], columns: int) -> Figure:
    """A strip of fields for each name, on the colour scale of the first, which is the truth."""
    size = 1.5 * len(times), 1.85
    figure, plots = style.panels(
        len(stacks), columns, size, (0.9, 0.1), gridspec_kw={"wspace": 0.1}
    )
    span = _colour_span(next(iter(stacks.values())))
    for plot, (name, fields) in zip(plots, stacks.items(), strict=True):
        gap = np.full((fields.shape[1], 2), np.nan)
        strip = np.hstack([part for field in fields for part in (gap, field)][1:])
        image = plot.imshow(strip, origin="lower", clim=span, interpolation="nearest")
        frames = f", frames {', '.join(map(str, times))}" if plot is plots[0] else ""
        plot.set_title(style.label(name, 36) + frames)
        plot.set(box_aspect=1 / len(fields), aspect="auto")
        plot.set_axis_off()
    figure.colorbar(image, ax=plots, shrink=min(1.0, 3 / figure.get_figheight()), label="value")
    return figure


@style.styled()
def latents_figure(trajectories: Mapping[str, Sequence[np.ndarray]]) -> Figure:
    """A panel for each title, from times, latents with a row for each time, and anchor times."""
    figure, plots = style.panels(len(trajectories), 2, (3.5, 2.9), (3, 0.3))
    for plot, (name, (times, latents, anchors)) in zip(plots, trajectories.items(), strict=True):
        plot.plot(times, latents - latents.mean(axis=0), linewidth=0.9)
        plot.set(title=style.label(name), ylabel="coordinate, less its mean")
        _mark_anchors(plot, anchors)
    return figure


def _colour_span(true: np.ndarray) -> tuple[float, float]:
    low, high = np.nanquantile(true, [0.002, 0.998])
    return low, high


def _animation(times: np.ndarray, true: np.ndarray, generated: np.ndarray) -> bytes:
    from matplotlib import colormaps
    from PIL import Image, ImageDraw, ImageFont

    black, white, size, header = 254, 255, _PANEL_PIXELS, 16
    colours = colormaps["viridis"](np.linspace(0, 1, black), bytes=True)[:, :3]
    palette = colours.tobytes() + bytes([0, 0, 0, 255, 255, 255])
    font = ImageFont.load_default()
    shown = np.linspace(0, len(times) - 1, min(_FRAMES, len(times))).round().astype(int)
    frames, span = [], _colour_span(true[shown])
    for index in shown:
        frame = Image.new("P", (2 * size + 4, size + header), white)
        frame.putpalette(palette)
        panels = (f"true, frame {times[index]}", true, 0), ("generated", generated, size + 4)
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


@style.styled()
def _statistics(
    statistics: Sequence[Statistics],
    correlations: Mapping[str, np.ndarray],
    times: np.ndarray,
    anchor_times: np.ndarray,
) -> Figure:
    """`statistics` are of the true, the generated and the quantised true fields."""
    figure, plots = style.panels(4 if correlations else 3, 2, (5, 3.3))
    (values, spectra, structure), (true, generated, _) = plots[:3], statistics
    edges, *shares = histograms(true.fields, generated.fields)
    for share, look in zip(shares, (_TRUE, _GENERATED), strict=True):
        values.stairs(share, edges, **look)
    values.set(title="Values", xlabel="value", ylabel="share of cells")

    for each, look in zip(statistics, (_TRUE, _GENERATED, _FLOOR), strict=True):
        spectra.plot(np.arange(len(each.spectrum)) + 1, _log10(each.spectrum), **look)
    spectra.set(title="Energy spectrum", xlabel="waves per domain")
    spectra.set_ylabel("log10 of power / variance")

    lags = separations(*true.fields.shape[1:])
    for row, order in enumerate(ORDERS):
        for each, look in (true, _TRUE), (generated, _GENERATED):
            look = look | {"label": f"p = {order}" if each is true else None, "marker": "os^"[row]}
            structure.plot(lags, _log10(each.structure[row]) / order, ms=4, **look)
    structure.set(title="Structure functions", xlabel="separation in cells")
    structure.set_ylabel("log10 of S_p^(1/p) / deviation")

    for name, series in correlations.items():
        plots[3].plot(times, series, ".", label=name)
    if correlations:
        plots[3].set(title="Correlation with the true field", ylim=(None, 1.02))
        _mark_anchors(plots[3], anchor_times)
    for plot in spectra, structure:
        style.log_scale(plot, "x")
    for plot in plots:
        plot.legend(loc="best")
    return figure


def _log10(values: np.ndarray) -> np.ndarray:
    return np.log10(np.where(values > 0, values, np.nan))


def _mark_anchors(plot: Axes, anchor_times: np.ndarray) -> None:
    plot.grid(False)
    plot.vlines(anchor_times, 0, 1, colors="0.88", transform=plot.get_xaxis_transform(), zorder=0)
    plot.set_xlabel("frame (lines mark the anchors)")
