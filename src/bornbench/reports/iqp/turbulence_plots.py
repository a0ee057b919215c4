"""The IQP paper's figures of the flow: scores, samples, latents and the need for data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from bornbench.plots import style
from bornbench.reports.blocks import Plot, Row
from bornbench.reports.curves import curves
from bornbench.reports.estimates import mean
from bornbench.reports.generic_plot import dot_row, named, plotted
from bornbench.reports.iqp.arrays import arrays_of
from bornbench.reports.iqp.turbulence import (
    CONTROLS,
    FLOORS,
    OUR_SCORES,
    PAPERS_SCORES,
    Rows,
    rows_of,
    studies,
)
from bornbench.reports.runs import Run, finished, mean_of, values_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_MODELS = 17
_MAX_LATENT_PANELS = 6
_TIMES_SHOWN = 2
_FIELD_COLUMNS = 3


def score_plots(runs: Sequence[Run]) -> list[Plot]:
    """Table 2 as a figure, for each data set."""
    caption = "Models, with their snapshots. Means with 95% intervals; small dots are seeds."
    return [
        Plot(f"Scores on {title}", partial(_scores, members), caption)
        for title, members in studies(runs).items()
    ]


def scaling_plots(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 8: scores against the number of snapshots."""
    caption = "A model that was trained on one number of snapshots is a dashed level."
    return [
        Plot(
            f"Scores against training snapshots, on {title} (Fig. 8)",
            partial(_scaling, each),
            caption,
        )
        for title, each in studies(runs).items()
    ]


def latent_plots(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 7: latent trajectories. Runs of 0.1.0 logged only a picture of them."""
    from bornbench.plots.turbulence import latents_figure

    plots, wanted = [], ("times", "latents", "anchor_times")
    caption = "One seed. Each curve is a coordinate, and upright lines mark the training snapshots."
    for title, members in studies(runs).items():
        found = {}
        for name, run in _first_seeds(members):
            if arrays := arrays_of(run, "latents.npz", *wanted):
                found[name] = arrays
            elif picture := run.file("latents.png"):
                heading = f"Latent trajectory of {name} on {title} (Fig. 7)"
                plots.append(Plot(heading, partial(bytes, picture), caption))
        if shown := dict(list(found.items())[:_MAX_LATENT_PANELS]):
            heading = f"Latent trajectories on {title} (Fig. 7)"
            plots.append(Plot(heading, partial(latents_figure, shown), caption))
    return plots


def field_plots(runs: Sequence[Run]) -> list[Plot]:
    """The fields of each model beside the true ones."""
    from bornbench.plots.turbulence import fields_figure, spread_frames

    plots = []
    caption = "One seed, at two test times, on one colour scale. A DCGAN has no notion of time."
    for title, members in studies(runs).items():
        found: dict[str, Any] = {}
        for name, run in list(_first_seeds(members))[:_MAX_MODELS]:
            if arrays := arrays_of(run, "fields.npz", "times", "true", "generated"):
                times, true, generated = arrays
                at = spread_frames(len(times), _TIMES_SHOWN)
                if not found:
                    found["true"], shown = true[at], times[at]
                found[name] = generated[at]
        if found:
            draw = partial(fields_figure, shown, found, _FIELD_COLUMNS)
            plots.append(Plot(f"Generated fields on {title}", draw, caption))
    return plots


def _first_seeds(runs: Sequence[Run]) -> Iterator[tuple[str, Run]]:
    for (name, count), members in rows_of(runs).items():
        if done := finished(members):
            yield f"{name} ({count})", min(done, key=lambda run: int(run.params["seed"]))


def _scores(runs: Sequence[Run]) -> Figure:
    rows = rows_of(runs)
    figure, plots = style.panels(6, 3, (3.5, 1.1 + 0.25 * len(rows)), sharey=True)
    looks = _looks(rows, by_model=True)
    for plot, score in zip(plots, PAPERS_SCORES + OUR_SCORES, strict=True):
        for place, ((name, _), each) in enumerate(rows.items()):
            dot_row(plot, place, each, score, looks[name])
        for (name, suffix), line in zip(FLOORS.items(), (":", "--"), strict=True):
            if floor := mean_of(runs, score + suffix):
                plot.axvline(floor, color="0.2", linestyle=line, linewidth=0.9, label=name)
        plot.set_xlabel(_axis_title(score).replace(" (", "\n("))
        if "correlation" not in score and min(values_of(runs, score), default=0) > 0:
            style.log_scale(plot, "x")
    plots[0].set_yticks(
        range(len(rows)), [named(f"{name} ({n})", each) for (name, n), each in rows.items()]
    )
    plots[0].set_ylim(len(rows) - 0.4, -0.6)
    style.legend(figure)
    return figure


def _scaling(runs: Sequence[Run]) -> Figure:
    rows = rows_of(runs)
    figure, plots = style.panels(4, 2, (5, 3.5), sharex=True)
    shown = ("pdf_js", "conv_mmd2", "spectrum_error", "structure_error")
    for plot, score in zip(plots, shown, strict=True):
        _scaling_panel(plot, rows, score)
        if floor := mean_of(runs, f"{score}_sampling_floor"):
            plot.axhline(floor, color="0.2", linestyle=":", label="floor: other true frames")
        plot.set_ylabel(_axis_title(score))
        style.log_scale(plot, "y")
    for plot in plots[2:]:
        plot.set_xlabel("training snapshots")
    style.legend(figure)
    return figure


def _scaling_panel(plot: Axes, rows: Rows, score: str) -> None:
    for name, look in _looks(rows, by_model=False).items():
        means = {
            n: found
            for (each, n), runs in rows.items()
            if each == name and (found := mean(plotted(runs), score))
        }
        own = [run for (each, _), runs in rows.items() if each == name for run in runs]
        if len(means) == 1:
            ((count, level),) = means.items()
            label = named(f"{name} ({count})", own)
            plot.axhline(level.value, linestyle="--", color=look["color"], lw=1.2, label=label)
            plot.plot(count, level.value, **look)
        else:
            points: list[Row] = [{"x": count, "y": found} for count, found in means.items()]
            curves(plot, {name: points}, "x", "y", {name: look}, {name: named(name, own)})
    plot.set_xticks(_spaced(sorted({count for _, count in rows})))
    plot.xaxis.set_major_formatter("{x:g}")


def _spaced(counts: Sequence[int]) -> list[int]:
    """Less those whose labels would touch the one before, such as 11 after 10."""
    kept = [counts[0]]
    for count in counts[1:]:
        if count - kept[-1] > 0.06 * (counts[-1] - counts[0]):
            kept.append(count)
    return kept


def _looks(rows: Rows, by_model: bool) -> dict[str, style.Look]:
    """Controls are grey. With `by_model`, the variants of a model look alike."""
    names = {name: name.partition(" ")[0] if by_model else name for name, _ in rows}
    looks = style.looks(each for each in names.values() if each not in CONTROLS)
    for name, colour, marker in zip(
        CONTROLS, ("#555555", "#222222", "#999999"), "dp*", strict=True
    ):
        looks[name] = {"color": colour, "marker": marker}
    return {name: looks[each] for name, each in names.items()}


def _axis_title(score: str) -> str:
    return f"{score} ({'higher' if 'correlation' in score else 'lower'} is better)"
