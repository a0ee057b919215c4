"""Table 2 and Fig. 8 of the IQP paper, with the controls and floors that it lacks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bornbench.reports.comparison import mean_with_interval
from bornbench.reports.published import published
from bornbench.reports.runs import Run, grouped, mean_of, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ANCHORS = "experiment.anchors"
_CONTROLS = {"anchor_interpolation": "_control", "anchor_mean": "_mean_control"}
_VARIANTS = {"iqp_published": "model.max_weight", "dcgan": "model.size"}
_PAPERS_SCORES = ("pdf_js", "conv_mmd2", "correlation")
_OUR_SCORES = ("fluctuation_correlation", "spectrum_error", "structure_error")
_FLOORS = {"floor: the codec": "_floor", "floor: other true frames": "_sampling_floor"}


def scores(runs: Sequence[Run], axes: Sequence[str]) -> str:
    """Two tables for each data set and protocol."""
    sections = []
    for title, members in _studies(runs, axes).items():
        seeds = len({run.params["seed"] for run in members})
        title += f", mean over {seeds} seeds" * (seeds > 1)
        sections += [
            _table(f"Table 2, on {title}", members, axes, ("n_params", *_PAPERS_SCORES)),
            _table(f"Further scores, on {title}", members, axes, (*_OUR_SCORES, "train_seconds")),
        ]
    return "\n\n".join(sections) or "Table 2: no finished runs."


def score_figure(runs: Sequence[Run], axes: Sequence[str]) -> Figure:
    """A panel for each score and a line for each model, with a dot for each seed."""
    studies = _studies(runs, axes)
    height = 1.6 + 0.3 * max([len(_rows(each, axes)) for each in studies.values()], default=1)
    figure, blocks = _blocks(len(studies), (13, 2 * height))
    for block, (title, members) in zip(blocks, studies.items(), strict=False):
        rows = _rows(members, axes)
        plots = block.subplots(2, 3, sharey=True).ravel()
        for plot, score in zip(plots, _PAPERS_SCORES + _OUR_SCORES, strict=True):
            for place, each in enumerate(rows.values()):
                values = _values(each, score)
                colour = "grey" if each[0].params["model"] in _CONTROLS else "C0"
                plot.plot(values, [place] * len(values), "o", color=colour, alpha=0.7)
            plot.set(title=_axis_title(score), xscale=_scale(score))
            plot.set_yticks(range(len(rows)), [f"{name} ({count})" for name, count in rows])
            plot.grid(axis="y", color="0.92")
            for (name, suffix), style in zip(_FLOORS.items(), ":-", strict=True):
                if floor := mean_of(members, score + suffix):
                    plot.axvline(floor, color="C2", linestyle=style, linewidth=1, label=name)
            if _scale(score) == "log":
                _space_log_labels(plot)
        plots[0].set_ylim(len(rows) - 0.5, -0.5)
        block.suptitle(f"{title}: model (snapshots), controls in grey")
        block.legend(*plots[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _space_log_labels(plot: Axes) -> None:
    """A few plain labels along x. Matplotlib's own overprint on a span of a decade or two."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

    low, high = plot.get_xlim()
    plot.xaxis.set_minor_formatter(NullFormatter())
    if high < 300 * low:
        plot.xaxis.set_major_locator(MaxNLocator(4) if high < 10 * low else LogLocator(subs=(1, 3)))
        plot.xaxis.set_major_formatter("{x:g}")


def scaling_figure(runs: Sequence[Run], axes: Sequence[str]) -> Figure:
    """Scores against snapshots. A model that was run at one count is a dashed level."""
    studies = _studies(runs, axes)
    figure, blocks = _blocks(len(studies), (12, 7))
    for block, (title, members) in zip(blocks, studies.items(), strict=False):
        plots = block.subplots(2, 2, sharex=True).ravel()
        shown = ("pdf_js", "conv_mmd2", "spectrum_error", "structure_error")
        for plot, score in zip(plots, shown, strict=True):
            _scaling_panel(plot, _rows(members, axes), score)
            if floor := mean_of(members, f"{score}_sampling_floor"):
                plot.axhline(floor, color="black", linestyle=":", label="other true frames")
        block.suptitle(title)
        block.supxlabel("training snapshots")
        block.legend(*plots[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def _scaling_panel(plot: Axes, rows: dict[tuple[str, int], list[Run]], score: str) -> None:
    names = dict.fromkeys(name for name, _ in rows)
    for index, name in enumerate(names):
        counts = sorted(count for each, count in rows if each == name)
        means: Any = [mean_of(rows[name, count], score) for count in counts]
        colour = f"C{index}"
        if len(counts) == 1:
            plot.axhline(means[0], linestyle="--", color=colour, label=f"{name} ({counts[0]})")
        else:
            plot.plot(counts, means, "x-" if name in _CONTROLS else "o-", color=colour, label=name)
    plot.set(title=_axis_title(score), yscale="log")


def _table(title: str, runs: Sequence[Run], axes: Sequence[str], metrics: Sequence[str]) -> str:
    cells: list[dict[str, Any]] = []
    for (name, count), each in _rows(runs, axes).items():
        row = {"model": name, "snapshots": count}
        row |= {metric: _cell(each, metric) for metric in metrics}
        paper = _papers_figures(each[0], count)
        cells.append(row | {f"{metric}*": value for metric, value in paper.items()})
    for name, suffix in _FLOORS.items():
        cells.append({"model": name} | {each: mean_of(runs, each + suffix) for each in metrics})
    columns = ["model", "snapshots", *(each + mark for each in metrics for mark in ("", "*"))]
    columns = [key for key in columns if any(row.get(key) is not None for row in cells)]
    headers = ["paper*" if key.endswith("*") else key for key in columns]
    text = table(title, headers, [[row.get(key) for key in columns] for row in cells])
    footnote = "\n* On the paper's own data, a cylinder wake, and with its own random encoder."
    return text + footnote * ("paper*" in headers)


def _cell(runs: Sequence[Run], metric: str) -> float | str | None:
    values = _values(runs, metric)
    if len(values) > 1 and metric in _PAPERS_SCORES + _OUR_SCORES:
        return mean_with_interval(values)
    return mean_of(runs, metric)


def _papers_figures(run: Run, anchors: int) -> dict[str, float]:
    if float(run.params["experiment.held_out_end"]):
        return {}
    return published("turbulence").get(f"{_variant(run)} {anchors}", {})


def _variant(run: Run) -> str:
    model = run.params["model"]
    return f"{model} {run.params.get(_VARIANTS.get(model, ''), '')}".strip()


def _studies(runs: Sequence[Run], axes: Sequence[str]) -> dict[str, list[Run]]:
    """Runs by a title that names their data and protocol. Only those of one study compare."""
    own = [run for run in runs if run.params["experiment"] == "turbulence" and not run.error]
    keys = [key for key in axes if _sets_the_study(key) and key not in ("data", "data.path")]
    studies: dict[str, list[Run]] = {}
    for run in own:
        source = run.params.get("data.path", run.params["data"])
        settings = [f"{key}={run.params[key]}" for key in keys if key in run.params]
        studies.setdefault(", ".join([source, *settings]), []).append(run)
    return studies


def _sets_the_study(key: str) -> bool:
    return key.partition(".")[0] in ("data", "experiment") and key not in (_ANCHORS, "experiment")


def _rows(runs: Sequence[Run], axes: Sequence[str]) -> dict[tuple[str, int], list[Run]]:
    """Runs by model and number of anchors. A name holds the keys that vary within its model.
    A control that was not run gets its row from what the other runs logged of it."""
    apart = ("seed", _ANCHORS)
    keys = [key for key in axes if key not in apart and not _sets_the_study(key)]
    rows: dict[tuple[str, int], dict[str, Run]] = {}
    for (model,), members in grouped(runs, ["model"]).items():
        for run in members:
            alike = [other for other in members if _variant(other) == _variant(run)]
            varied = [f"{key}={run.params[key]}" for key in keys if len(grouped(alike, [key])) > 1]
            name = _variant(run).replace(" ", " weight " if model == "iqp_published" else " ")
            # A short series gives several anchor counts the same anchors: one run of each seed.
            row = " ".join([name, *varied]), int(run.metrics["n_anchors"])
            rows.setdefault(row, {})[run.params["seed"]] = run
    logged: dict[tuple[str, int], dict[str, Run]] = {}
    # A model that follows time comes last and is kept, as it logs the controls' correlations too.
    for run in sorted(runs, key=lambda run: "correlation" in run.metrics):
        for name in _CONTROLS:
            if (control := _logged_control(run, name)).metrics:
                row = name, int(run.metrics["n_anchors"])
                logged.setdefault(row, {})[run.params["seed"]] = control
    rows |= {row: each for row, each in logged.items() if row not in rows}
    return {row: list(rows[row].values()) for row in sorted(rows, key=lambda row: row[1])}


def _logged_control(run: Run, name: str) -> Run:
    keys = {score: score + _CONTROLS[name] for score in _PAPERS_SCORES + _OUR_SCORES}
    metrics = {score: run.metrics[key] for score, key in keys.items() if key in run.metrics}
    return Run(name, {**run.params, "model": name}, metrics)


def _values(runs: Sequence[Run], metric: str) -> list[float]:
    return [run.metrics[metric] for run in runs if metric in run.metrics]


def _scale(score: str) -> str:
    return "linear" if "correlation" in score else "log"


def _axis_title(score: str) -> str:
    return f"{score} ({'higher' if 'correlation' in score else 'lower'} is better)"


def _blocks(studies: int, size: tuple[float, float]) -> tuple[Figure, Any]:
    from matplotlib.figure import Figure

    count = max(1, studies)
    figure = Figure((size[0], size[1] * count), dpi=90, layout="constrained")
    return figure, figure.subfigures(count, 1, squeeze=False).ravel()
