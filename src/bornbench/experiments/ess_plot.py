"""The picture of a scored run: its traces, their autocorrelation and each variable's frequency."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bornbench.metrics.autocorrelation import half_autocovariance
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.scoring import Score
from bornbench.metrics.truth import true_frequencies

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_CHAINS = 4
_MAX_TRACE_POINTS = 150
_MAX_MARKERS = 500


def diagnostics_figure(score: Score) -> Figure:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, NullLocator

    figure = Figure(figsize=(10, 3.2), dpi=80)
    panels = [
        figure.add_axes((left, 0.16, width, 0.62))
        for left, width in [(0.055, 0.36), (0.47, 0.22), (0.755, 0.22)]
    ]
    for axes in panels:
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], integer=True))
            axis.set_minor_locator(NullLocator())
        axes.spines[["top", "right"]].set_visible(False)
    _traces(panels[0], score.evidence)
    _autocorrelation(panels[1], score.evidence)
    _frequencies(panels[2], score)

    metrics = score.metrics
    verdict = "Converged" if metrics["converged"] else "NOT CONVERGED"
    heading = f"{verdict}: ESS {metrics['ess']:,.0f} of {score.evidence.count:,} draws"
    if "rhat_worst" in metrics:
        heading += f", worst R-hat {metrics['rhat_worst']:.2f}"
    figure.text(0.055, 0.92, heading, size=12, color="black" if metrics["converged"] else "C3")
    return figure


def _label(axes: Axes, title: str, across: str) -> None:
    # Fixed positions spare Matplotlib from measuring every tick label, which doubles the time.
    axes.set_title(title, loc="left", size=10, y=1.02)
    axes.set_xlabel(across)
    axes.xaxis.set_label_coords(0.5, -0.14)
    axes.yaxis.set_label_coords(0, 0)


def _traces(axes: Axes, evidence: Evidence) -> None:
    width = -(-evidence.draws // _MAX_TRACE_POINTS)
    starts = np.arange(0, evidence.draws - width + 1, width)
    weights = evidence.hamming_weights[:_MAX_CHAINS, : len(starts) * width]
    means = weights.reshape(len(weights), -1, width).mean(axis=2)
    axes.plot(starts, means.T, linewidth=0.8, marker="." if len(starts) == 1 else None)
    averaged = f", means of {width}" if width > 1 else ""
    _label(axes, f"Hamming weight by chain{averaged}", "draw")


def _autocorrelation(axes: Axes, evidence: Evidence) -> None:
    _label(axes, "Its autocorrelation", "lag")
    if not (mixing := evidence.hamming_mixing):
        axes.text(0.5, 0.5, "undefined", ha="center")
        return
    means, table = half_autocovariance(evidence.hamming_weights)
    shown = table[: max(10, int(1.5 * mixing.window[0]))]
    between = means.var(ddof=1)
    axes.plot([0, len(shown) - 1], [0, 0], color="0.8", linewidth=0.8)
    axes.plot((shown + between) / (table[0] + between), color="black")


def _frequencies(axes: Axes, score: Score) -> None:
    """Each chain's frequency of each state, against the truth or else all chains together."""
    evidence = score.evidence
    series = evidence.series
    reference = true_frequencies(score.truth, series) if score.truth else series.frequency
    by_chain = series.chain_frequency[:, :_MAX_CHAINS]
    # Of a large model, an even spread of the errors from the largest down.
    errors = np.abs(by_chain - reference[:, None]).max(axis=1)
    shown = np.argsort(-errors)[:: -(-len(errors) // _MAX_MARKERS)]
    top = max(reference[shown].max(), by_chain[shown].max())
    axes.plot([0, top], [0, top], color="0.8", linewidth=0.8)
    axes.plot(reference[shown], by_chain[shown], ".", markersize=4)
    _label(axes, "Marginals by chain", "exact" if score.truth else "all chains")
