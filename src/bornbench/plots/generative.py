"""The figure of a fitted generator: its training, where it misses the data, and its draws."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bornbench.data.bits import Bits
from bornbench.metrics.held_out import Mmd2
from bornbench.metrics.parities import Masks
from bornbench.metrics.patterns import WorstPattern
from bornbench.metrics.two_sample import ClassifierAccuracy
from bornbench.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_POINTS = 800
_MAX_ORDER = 10
_TILES = 4, 12
_RASTER_ROWS = 48
_LEAST_SIDE = 8  # a smaller square, such as 16 bits, is seldom a picture


@style.styled()
def fit_figure(
    scores: tuple[Mmd2, WorstPattern, ClassifierAccuracy | None],
    masks: Masks,
    estimates: np.ndarray,
    curves: Mapping[str, Sequence[float]],
    test: Bits,
    draws: np.ndarray | None,
    rng: np.random.Generator,
) -> Figure:
    """Parities, MMD² by order, training curves, and test rows beside draws if there are any."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 7), dpi=80)
    score, pattern, told = scores
    lines = [
        f"Test MMD² {score.value:.2e} ± {score.se:.1e} (floor {score.floor:.1e})",
        f"Worst pattern error {pattern.value:.3f} ± {pattern.se:.3f} (floor {pattern.floor:.3f}): "
        f"{pattern} is {abs(pattern.modelled):.1%} of the model and "
        f"{abs(pattern.seen):.1%} of the test data",
    ]
    if told:
        lines.append(
            f"Classifier accuracy {told.value:.3f} ± {told.se:.3f} (floor {told.floor:.3f})"
        )
    figure.suptitle("\n".join(lines), fontsize=10.5, linespacing=1.4)
    grid = figure.add_gridspec(
        2, 6, left=0.07, right=0.98, top=0.83, bottom=0.03, hspace=0.55, wspace=0.9
    )
    _parities(figure.add_subplot(grid[0, :2]), masks, score, estimates.mean(axis=0), rng)
    _orders(figure.add_subplot(grid[0, 2:4]), score)
    _training(figure.add_subplot(grid[0, 4:]), curves)
    shown = rng.choice(test.rows, _RASTER_ROWS, p=test.counts / test.total)
    drawn = None if draws is None else rng.permutation(draws)
    _rows(figure.add_subplot(grid[1, :3]), "Test data", shown)
    _rows(figure.add_subplot(grid[1, 3:]), "Draws from the model", drawn)
    return figure


def _parities(
    axes: Axes, masks: Masks, score: Mmd2, modelled: np.ndarray, rng: np.random.Generator
) -> None:
    axes.axline((0, 0), slope=1, color="0.8", linewidth=0.8, zorder=0)
    for order in 3, 2, 1:
        if len(chosen := rng.permutation(np.flatnonzero(masks.orders == order))[:_MAX_POINTS]):
            points = score.data_parities[chosen], modelled[chosen]
            axes.plot(
                *points, ".", markersize=3, color=style.COLOURS[order - 1], label=f"order {order}"
            )
    axes.set(title="Parities", xlabel="test data", ylabel="model")
    axes.legend(loc="upper left", reverse=True, markerscale=3, frameon=False)


def _orders(axes: Axes, score: Mmd2) -> None:
    shares = score.by_order[1 : _MAX_ORDER + 1]
    labels = [str(order + 1) for order in range(len(shares))]
    if len(score.by_order) > _MAX_ORDER + 1:
        shares = np.r_[shares[:-1], score.by_order[_MAX_ORDER:].sum()]
        labels[-1] += "+"
    axes.bar(range(len(shares)), shares, tick_label=labels)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.ticklabel_format(axis="y", scilimits=(0, 0))
    axes.set(title="MMD² by order", xlabel="bits in the parity")


def _training(axes: Axes, curves: Mapping[str, Sequence[float]]) -> None:
    losses = {name: values for name, values in curves.items() if name.endswith("loss")}
    if not any(len(values) > 1 for values in losses.values()):
        return _absent(axes, "No training curve")
    for name, values in losses.items():
        axes.plot(np.linspace(0, 100, len(values)), values, label=name)
    points = np.concatenate([np.asarray(values, float) for values in losses.values()])
    points = points[np.isfinite(points)]
    sizes = abs(points[points != 0])
    if len(sizes) and points.min() <= 0:  # an unbiased loss can be negative
        linear = max(-points.min(), np.quantile(sizes, 0.1))
        style.symlog_scale(axes, "y", 10 ** math.ceil(math.log10(linear)))
        axes.autoscale_view()
    elif len(sizes) and sizes.max() > 2 * sizes.min():
        style.log_scale(axes, "y")
    axes.set(title="Training", xlabel="% of the steps taken")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False)


def _rows(axes: Axes, title: str, rows: np.ndarray | None) -> None:
    if rows is None:
        return _absent(axes, "This model cannot be sampled here")
    side, (down, across) = math.isqrt(rows.shape[1]), _TILES
    if side >= _LEAST_SIDE and side**2 == rows.shape[1] and len(rows) >= down * across:
        tiles = rows[: down * across].reshape(down, across, side, side).astype(float)
        tiles = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=0.25)
        picture = tiles.swapaxes(1, 2).reshape(down * (side + 1), -1)[:-1, :-1]
        axes.imshow(picture, cmap="Greys", vmin=0, vmax=1)
        title += f", folded to {side} by {side}"
    else:
        axes.imshow(rows[:_RASTER_ROWS], cmap="Greys", vmin=0, vmax=1, aspect="auto")
        title += ", a shot to a row"
    axes.set(title=title, xticks=[], yticks=[])


def _absent(axes: Axes, reason: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, reason, ha="center", color="0.4")
