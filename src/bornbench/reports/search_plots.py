"""The figures of a search."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bornbench.plots import style
from bornbench.reports.search import Study, TrialRow, shown

_KEYS_SHOWN = 6  # in panels of their own
_MARKS = {"pruned": ("|", style.ORANGE), "failed": ("x", style.RED)}
_WINNER: style.Look = {"marker": "*", "s": 170, "color": style.GREEN, "zorder": 3}


def history(study: Study) -> Figure:
    """Each objective by trial, with the best so far."""
    figure, panels = style.panels(len(study.objectives), 1, (7.5, 3.8))
    for index, (panel, way) in enumerate(zip(panels, study.objectives.values(), strict=True)):
        complete = [row for row in study.rows if row.values]
        better = min if way == "minimize" else max
        best = itertools.accumulate((r.values[index] for r in complete), better)
        numbers, levels = [row.number for row in complete], list(best)
        ends = [*numbers, study.rows[-1].number], [*levels, levels[-1]]
        panel.step(*ends, where="post", color=style.GREEN, label="best so far")
        _trials(panel, study, index, {row.number: row.number for row in study.rows})
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.set_xlabel("trial")
    panels[0].set_title(style.label(study.name), loc="left")
    style.legend(figure)
    return figure


def importance(study: Study, shares: Mapping[str, Mapping[str, float]]) -> Figure:
    """Each key's share by objective, and then the first objective against the weightiest keys."""
    keys = list(next(iter(shares.values())))
    sliced = keys[:_KEYS_SHOWN]
    columns = 2 if len(sliced) in (1, 3) else 3
    figure, (bars, *panels) = style.panels(
        1 + len(sliced), columns, (4.2, max(3.2, 0.2 * len(keys)))
    )
    height, looks = 0.8 / len(shares), style.looks(shares, ordered=True)
    for index, (name, share) in enumerate(shares.items()):
        places = [i - 0.4 + height * (index + 0.5) for i in range(len(keys))]
        look = {
            "color": looks[name]["color"],
            "label": style.label(name) if len(shares) > 1 else "",
        }
        bars.barh(places, [share[key] for key in keys], height, **look)
    bars.set_yticks(range(len(keys)), map(style.label, keys))
    bars.set(xlabel="importance (PED-ANOVA)", ylim=(len(keys) - 0.4, -0.6))
    for panel, key in zip(panels, sliced, strict=True):
        values = {row.number: row.point[key] for row in study.rows}
        numbers = {trial: value for trial, value in values.items() if type(value) in (int, float)}
        # A default such as null has no place on an axis of numbers.
        if all(row.is_defaults or row.number in numbers for row in study.rows):
            _trials(panel, study, 0, numbers)
            _scale(panel, "x", list(numbers.values()))
        else:
            panel.margins(x=0.25)
            _trials(panel, study, 0, {k: style.label(shown(v)) for k, v in values.items()})
        panel.set_xlabel(style.label(key))
    style.legend(figure)
    return figure


def pareto(study: Study) -> Figure:
    """Each pair of objectives, with the Pareto front."""
    pairs = list(itertools.combinations(range(len(study.objectives)), 2))
    figure, panels = style.panels(len(pairs), 3, (6, 4.5))
    for panel, (x, y) in zip(panels, pairs, strict=True):
        kinds = (study.ranked, "trial", "0.7"), (study.front, "front", style.BLUE)
        for rows, label, color in kinds:
            panel.scatter(_column(rows, x), _column(rows, y), color=color, label=label)
        panel.scatter(study.winner.values[x], study.winner.values[y], label="winner", **_WINNER)
        for row in study.front[:: 1 + len(study.front) // 12]:
            place = row.values[x], row.values[y]
            panel.annotate(str(row.number), place, (5, 5), textcoords="offset points", fontsize=8)
        panel.set(xlabel=_label(study, x), ylabel=_label(study, y))
        _scale(panel, "x", _column(study.ranked, x))
        _scale(panel, "y", _column(study.ranked, y))
    panels[0].set_title(style.label(study.name), loc="left")
    style.legend(figure)
    return figure


def _trials(panel: Any, study: Study, index: int, places: Mapping[int, Any]) -> None:
    """One objective against `places`, by trial. Trials without a value lie along the bad edge."""
    ranked = [row for row in study.ranked if row.number in places]
    values = _column(ranked, index)
    panel.set_ylabel(_label(study, index))
    complete = [places[row.number] for row in ranked]
    panel.scatter(complete, values, s=18, color=style.BLUE, label="complete")
    if (winner := study.winner).number in places:
        panel.scatter([places[winner.number]], [winner.values[index]], label="winner", **_WINNER)
    edge = 0.97 if list(study.objectives.values())[index] == "minimize" else 0.03
    for state, (marker, color) in _MARKS.items():
        if at := [place for trial, place in places.items() if study.rows[trial].state == state]:
            look = {"marker": marker, "color": color, "transform": panel.get_xaxis_transform()}
            panel.plot(at, [edge] * len(at), linestyle="", label=state, **look)
    panel.margins(y=0.1)
    _scale(panel, "y", values)


def _column(rows: Sequence[TrialRow], index: int) -> list[float]:
    return [row.values[index] for row in rows]


def _scale(panel: Any, which: str, values: Sequence[float]) -> None:
    """Logarithmic where a linear axis would heap most of the values at its low end."""
    low, middle, high = min(values), sorted(values)[len(values) // 2], max(values)
    if low > 0 and high > 20 * low and middle < high / 4:
        style.log_scale(panel, which)


def _label(study: Study, index: int) -> str:
    name, way = list(study.objectives.items())[index]
    return f"{style.label(name)} ({'lower' if way == 'minimize' else 'higher'} is better)"
