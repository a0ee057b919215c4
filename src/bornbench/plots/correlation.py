"""The figures of bitstring data: order spectra, and mutual information with the Chow-Liu tree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bornbench.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_MARKERS = 70
_MAX_PIXELS = 800


@style.styled()
def spectra_figure(spectra: Mapping[str, Sequence[np.ndarray]]) -> Figure:
    """A panel for each title, from the spectra of the data, its null and the binomial."""
    figure, plots = style.panels(
        len(spectra), 3, (3.2, 2.4), (2.3 if len(spectra) == 1 else 0, 0.7)
    )
    for plot, (title, each) in zip(plots, spectra.items(), strict=True):
        _spectrum(plot, np.arange(len(each[0])), *each)
        plot.set_title(title)
    style.legend(figure)
    return figure


@style.styled()
def spectrum_figure(
    title: str, data: np.ndarray, null: np.ndarray, binomial: np.ndarray, replicas: np.ndarray
) -> Figure:
    """One spectrum as shares and as ratios to the binomial, which alone show anything at large n.

    `replicas` has a row for each sample of the null.
    """
    orders = np.flatnonzero(binomial > 1e-300)
    figure, (shares, ratios) = style.panels(2, 2, (5, 4))
    for plot, unit in (shares, 1), (ratios, binomial[orders]):
        spread = replicas[:, orders] / unit
        ends = spread.min(0), spread.max(0)
        plot.fill_between(
            orders, *ends, color=style.RED, alpha=0.2, lw=0, label="range of the null"
        )
        _spectrum(plot, orders, *(each[orders] / unit for each in (data, null, binomial)))
    style.symlog_scale(ratios, "y", 1, linscale=0.5)
    ratios.set(ylabel="share / binomial", ylim=(0, None))
    if len(orders) > _MAX_MARKERS:  # the low orders, where the curves part, would be a sliver
        style.symlog_scale(ratios, "x", 1, linscale=0.3)
        ratios.set_xlim(left=0)
    figure.suptitle(title)
    style.legend(figure)
    return figure


def _spectrum(
    plot: Axes, orders: np.ndarray, data: np.ndarray, null: np.ndarray, binomial: np.ndarray
) -> None:
    marker = "o" if len(orders) <= _MAX_MARKERS else None
    plot.plot(orders, binomial, color="0.8", linewidth=3.5, label="binomial")
    plot.plot(orders, data, color=style.BLUE, marker=marker, ms=3.5, label="data")
    plot.plot(orders, null, "--", color=style.RED, label="null")
    plot.set(xlabel="order", ylabel="share of Walsh power")
    plot.locator_params("x", integer=True, nbins=6)


@style.styled()
def information_figure(title: str, matrix: np.ndarray, edges: np.ndarray) -> Figure:
    """The mutual information of each pair of bits, with a tree's (i, j) `edges` as dots."""
    from matplotlib.colors import PowerNorm
    from matplotlib.figure import Figure

    n = len(matrix)
    # Of more bits than pixels, each pixel shows its strongest pair.
    starts = np.arange(0, n, -(-n // _MAX_PIXELS))
    shown = np.maximum.reduceat(np.maximum.reduceat(matrix, starts, axis=1), starts)
    figure = Figure(figsize=(7, 6), dpi=100 if n <= 200 else 170)
    axes = figure.add_axes((0.1, 0.09, 0.69, 0.805))
    image = axes.imshow(
        shown,
        cmap="Blues",
        norm=PowerNorm(0.5, 0, shown.max() or 1),
        extent=(-0.5, n - 0.5, n - 0.5, -0.5),
        interpolation="nearest",
    )
    edges = np.sort(edges[matrix[*edges.T] > 0], axis=1)
    axes.plot(*edges.T, "o", color=style.RED, ms=np.clip(150 / n, 1.2, 7), mew=0)
    axes.set(title=title, xlabel="bit", ylabel="bit")
    axes.locator_params(integer=True, nbins=8, steps=[1, 2, 5, 10])
    figure.colorbar(image, figure.add_axes((0.82, 0.09, 0.03, 0.805)), label="bits")
    return figure
