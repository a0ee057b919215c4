"""The figure of a scored run: its traces, their autocorrelation and each variable's frequency."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bornbench.metrics.autocorrelation import HalfChains
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.scoring import Score
from bornbench.metrics.truth import true_frequencies
from bornbench.plots import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_CHAINS = 4
_MAX_TRACE_POINTS = 100
_MAX_MARKERS = 500
_BOTTOM, _HEIGHT = 0.17, 0.6
_GUIDE = {"color": "0.85", "linewidth": 0.8}


@style.styled()
def diagnostics_figure(score: Score) -> Figure:
    """Traces and autocorrelation, or log weights if the draws have no order, and marginals."""
    from matplotlib.figure import Figure

    metrics = score.metrics
    verdict = score.status.capitalize()
    if score.evidence.ordered:
        figure = Figure(figsize=(10, 3.2), dpi=80)
        _traces(_Panel(figure, 0.06, 0.35), score.evidence)
        _autocorrelation(_Panel(figure, 0.47, 0.22), score.evidence)
        _frequencies(_Panel(figure, 0.755, 0.22), score)
        heading = f"{verdict}: worst ESS {metrics['ess_worst']:,.0f} of {score.evidence.count:,}"
    else:
        figure = Figure(figsize=(7, 3.2), dpi=80)
        _log_weights(_Panel(figure, 0.08, 0.48), score)
        _frequencies(_Panel(figure, 0.65, 0.31), score)
        heading = f"{verdict}: {score.evidence.count:,} draws in no order"
    if "rhat_worst" in metrics:
        heading += f", worst R-hat {metrics['rhat_worst']:.2f}"
    figure.text(0.06, 0.92, heading, size=12, color="black" if metrics["converged"] else style.RED)
    return figure


class _Panel:
    """Bare lines and text. Matplotlib's Axes would cost more than the rest of a small run."""

    def __init__(self, figure: Figure, left: float, width: float) -> None:
        self.figure, self.left, self.width = figure, left, width

    def frame(self, title: str, across: str, xs: Any, ys: Any) -> None:
        """Label the panel, and scale it to hold these values."""
        from matplotlib.ticker import MaxNLocator
        from matplotlib.transforms import Bbox, BboxTransform, TransformedBbox

        low, high = np.array([(np.min(values), np.max(values)) for values in (xs, ys)], float).T
        high += high == low
        limits = Bbox([low, high]).expanded(1.08, 1.08)
        box = Bbox.from_bounds(self.left, _BOTTOM, self.width, _HEIGHT)
        self.transform = BboxTransform(limits, TransformedBbox(box, self.figure.transFigure))
        (x0, y0), (x1, y1) = limits.get_points()
        locator = MaxNLocator(4, steps=[1, 2, 5, 10])
        x_ticks = [x for x in locator.tick_values(x0, x1) if x0 <= x <= x1]
        y_ticks = [y for y in locator.tick_values(y0, y1) if y0 <= y <= y1]
        grid = [[(x, y0), (x, y1), (np.nan, np.nan)] for x in x_ticks]
        grid += [[(x0, y), (x1, y), (np.nan, np.nan)] for y in y_ticks]
        self.line(*np.concatenate(grid).T, **_GUIDE)
        for x in x_ticks:
            self._tick(x, y0 - 0.02 * (y1 - y0), x, ha="center", va="top")
        for y in y_ticks:
            self._tick(x0 - 0.02 * (x1 - x0), y, y, ha="right", va="center")
        self.title(title)
        self.figure.text(self.left + self.width / 2, 0.04, across, ha="center")

    def title(self, text: str) -> None:
        self.figure.text(self.left, 0.81, text)

    def line(self, xs: Any, ys: Any, **look: Any) -> None:
        from matplotlib.lines import Line2D

        self.figure.add_artist(Line2D(xs, ys, transform=self.transform, **look))

    def _tick(self, x: float, y: float, value: float, **alignment: Any) -> None:
        self.figure.text(x, y, f"{value:g}", transform=self.transform, size=9, **alignment)


def _traces(panel: _Panel, evidence: Evidence) -> None:
    width = -(-evidence.draws // _MAX_TRACE_POINTS)
    starts = np.arange(0, evidence.draws - width + 1, width)
    weights = evidence.hamming_weights[:_MAX_CHAINS, : len(starts) * width]
    means = weights.reshape(len(weights), -1, width).mean(axis=2)
    averaged = f", means of {width}" if width > 1 else ""
    panel.frame(f"Hamming weight by chain{averaged}", "draw", [0, evidence.draws], means)
    marker = "." if len(starts) == 1 else None
    for chain, trace in enumerate(means):
        panel.line(starts, trace, color=style.COLOURS[chain], linewidth=0.9, marker=marker)


def _autocorrelation(panel: _Panel, evidence: Evidence) -> None:
    if not (mixing := evidence.hamming_mixing):
        panel.title("No autocorrelation to show")
        return
    halves = HalfChains(evidence.hamming_weights)
    lags = np.arange(min(halves.length, max(11, int(1.5 * mixing.window[0]))))
    covariances = halves.autocovariance(lags) + halves.means.var(ddof=1)
    rho = covariances / covariances[0]
    panel.frame("Its autocorrelation", "lag", lags, [0, 1, rho.min()])
    panel.line(lags, rho, color="black")


def _log_weights(panel: _Panel, score: Score) -> None:
    weights = score.evidence.log_weights[np.isfinite(score.evidence.log_weights)]
    if not weights.size:
        panel.title("Every draw is impossible")
        return
    counts, edges = np.histogram(weights.round(6), 30)
    shares = np.append(counts, counts[-1]) / weights.size
    exact = [score.truth.mean_log_weight] if score.truth else []
    title = "Share of draws; their mean, and exact (dashed)" if exact else "Share of draws"
    panel.frame(title, "log weight", [*edges, *exact], [0, shares.max()])
    panel.line(edges, shares, color=style.BLUE, drawstyle="steps-post")
    for mean in exact:
        panel.line([weights.mean()] * 2, [0, shares.max()], color=style.BLUE, linewidth=0.8)
        panel.line([mean] * 2, [0, shares.max()], color="black", linestyle="--")


def _frequencies(panel: _Panel, score: Score) -> None:
    """Each chain's frequency of each state, against the truth or else all chains together."""
    series = score.evidence.series
    reference = true_frequencies(score.truth, series) if score.truth else series.frequency
    by_chain = series.chain_frequency[:, :_MAX_CHAINS]
    # Of a large model, an even spread of the errors from the largest down.
    errors = np.abs(by_chain - reference[:, None]).max(axis=1)
    shown = np.argsort(-errors)[:: -(-len(errors) // _MAX_MARKERS)]
    span = [0, max(reference[shown].max(), by_chain[shown].max())]
    panel.frame("Marginals by chain", "exact" if score.truth else "all chains", span, span)
    panel.line(span, span, color="0.5", linewidth=0.8)
    model, variable = score.evidence.model, series.variable[shown[0]]
    state = model.state_name(variable, series.state[shown[0]])
    furthest = f"furthest: {model.name(variable)[:16]} = {state[:10]}"
    panel.figure.text(
        0, span[1], furthest, transform=panel.transform, size=8, va="top", parse_math=False
    )
    for chain, seen in enumerate(by_chain[shown].T):
        panel.line(reference[shown], seen, color=style.COLOURS[chain], linestyle="", marker=".")
