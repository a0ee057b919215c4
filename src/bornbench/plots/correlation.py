"""The pictures of one data set: its order spectrum, and its mutual information with the tree."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bornbench.metrics.cci import ChowLiuTree
from bornbench.metrics.placement import Placement, verdict
from bornbench.metrics.qcli import binomial_shares

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_MARKERS = 70
_MAX_PIXELS = 800


def spectrum_figure(placement: Placement) -> Figure:
    """The shares, and their ratio to the binomial, which alone shows anything at large n."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    metrics = placement.metrics
    binomial = binomial_shares(len(placement.spectrum) - 1)
    orders = np.flatnonzero(binomial > 1e-300)
    marker = "o" if len(orders) <= _MAX_MARKERS else None
    figure = Figure(figsize=(10, 4), dpi=90)
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.13, top=0.82, wspace=0.22)
    shares, ratios = figure.subplots(1, 2)
    for axes, unit in (shares, 1), (ratios, binomial[orders]):
        spread = placement.null_spectra[:, orders] / unit
        axes.fill_between(orders, spread.min(0), spread.max(0), color="C1", alpha=0.25, lw=0)
        axes.plot(orders, binomial[orders] / unit, color="0.7", lw=3, label="binomial")
        axes.plot(orders, placement.spectrum[orders] / unit, marker=marker, ms=3, label="data")
        axes.plot(orders, placement.null_spectrum[orders] / unit, "C1--", label="null, with range")
        axes.set_xlabel("order")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    shares.set_ylabel("share of Walsh power")
    ratios.set_ylabel("share / binomial")
    ratios.set_yscale("symlog", linthresh=1, linscale=0.5)
    ratios.set_ylim(bottom=0)
    if not marker:  # the low orders, where the curves part, would be a sliver
        ratios.set_xscale("symlog", linthresh=1, linscale=0.3)
        ratios.set_xlim(left=0)
    figure.legend(*shares.get_legend_handles_labels(), loc=(0.07, 0.83), ncols=3, frameon=False)
    heading = f"QCLI {metrics['qcli']:.3g}, null {metrics['qcli_null']:.3g}"
    figure.text(0.08, 0.93, f"{heading}. Verdict: {verdict(metrics)}", size=12)
    return figure


def information_figure(tree: ChowLiuTree) -> Figure:
    from matplotlib.colors import PowerNorm
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    matrix, n = tree.mutual_information, len(tree.mutual_information)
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
    edges = np.sort(tree.edges[matrix[*tree.edges.T] > 0], axis=1)
    axes.plot(*edges.T, "o", color="C1", ms=np.clip(150 / n, 1.2, 7), mew=0)
    axes.set(xlabel="bit", ylabel="bit")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    figure.colorbar(image, figure.add_axes((0.82, 0.09, 0.03, 0.805)), label="bits")
    axes.set_title(
        "Mutual information, with the Chow-Liu tree as dots\nThe tree holds "
        f"{tree.information:.3g} of {tree.total_correlation:.4g} bits of total correlation",
        size=11,
    )
    return figure
