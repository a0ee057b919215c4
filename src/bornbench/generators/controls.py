"""Three ways to make fields from the anchors with no learning. A model must beat them to matter."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from bornbench.generators.field_base import Anchors, TrainedFlow
from bornbench.metrics.field_statistics import inpainted


@dataclass(frozen=True)
class AnchorInterpolation:
    """Each cell is linear in time between the anchors, and constant beyond them."""

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> "StoredFields":
        fields = np.array(anchors.fields, dtype=np.float64)
        seen = np.isfinite(fields)
        ever = seen.any(axis=0)
        fields[:, ~ever] = fields[seen].mean()
        for y, x in np.argwhere(ever & ~seen.all(axis=0)):
            known = seen[:, y, x]
            fields[:, y, x] = np.interp(anchors.times, anchors.times[known], fields[known, y, x])
        # Bridged in time alone, a hole would stand out from its neighbours and spoil the spectrum.
        # So it also takes, smoothly, what they differ by from the other anchors' blend.
        bridged = fields.copy()
        for index in np.flatnonzero((ever & ~seen).any(axis=(1, 2)) & seen.any(axis=(1, 2))):
            near = [each for each in (index - 1, index + 1) if 0 <= each < len(fields)]
            others = StoredFields(times=anchors.times[near], fields=bridged[near], stored=0)
            change = anchors.fields[index] - others.generate(anchors.times[[index]], rng)
            fields[index] += np.where(ever & ~seen[index], inpainted(change)[0], 0)
        return StoredFields(times=anchors.times, fields=fields, stored=int(seen.sum()))


@dataclass(frozen=True)
class AnchorSpline:
    """Each cell is a natural cubic spline in time through the anchors, and constant beyond them.

    `model=iqp` is fitted to this spline, so only a lead over it is the circuit's own.
    """

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedFlow:
        from scipy.interpolate import CubicSpline

        linear = AnchorInterpolation().fit_fields(anchors, rng)
        if len(times := anchors.times) == 1:
            return linear
        spline = CubicSpline(times, linear.generate(times, rng), bc_type="natural")
        return SplineFields(spline=spline, span=(times[0], times[-1]), stored=linear.n_params)

    def load_libraries(self) -> None:
        """Import now what `fit_fields` would, so that it stays out of the timings."""
        import_module("scipy.interpolate")


@dataclass(frozen=True)
class AnchorMean:
    """The anchors' mean field, at every time."""

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedFlow:
        stored = int(np.isfinite(anchors.fields).any(axis=0).sum())
        mean = mean_field(anchors.fields)
        return StoredFields(times=anchors.times[:1], fields=mean[None], stored=stored)


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredFields(TrainedFlow):
    """Linear in time between the `fields`, which hold `stored` numbers from the data."""

    times: np.ndarray
    fields: np.ndarray
    stored: int

    @property
    def n_params(self) -> int:
        return self.stored

    def generate(self, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        position = np.interp(times, self.times, np.arange(len(self.times)))
        before, after = np.floor(position).astype(int), np.ceil(position).astype(int)
        share = (position - before)[:, None, None]
        return (1 - share) * self.fields[before] + share * self.fields[after]


@dataclass(frozen=True, kw_only=True, eq=False)
class SplineFields(TrainedFlow):
    """A spline in time within `span`, and constant beyond it."""

    spline: Callable[[np.ndarray], np.ndarray]
    span: tuple[float, float]
    stored: int

    @property
    def n_params(self) -> int:
        return self.stored

    def generate(self, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.spline(np.clip(times, *self.span))


def whole_fields(anchors: Anchors) -> np.ndarray:
    """The anchors with every masked cell filled smoothly, as a transform needs them."""
    bridged = AnchorInterpolation().fit_fields(anchors, np.random.default_rng(0)).fields
    return inpainted(np.where(np.isfinite(anchors.fields).any(axis=0), bridged, np.nan))


def mean_field(fields: np.ndarray) -> np.ndarray:
    """Each cell's mean over time. A cell that is always masked gets the mean of all values."""
    masked = np.ma.masked_invalid(np.asarray(fields, dtype=np.float64))
    return masked.mean(axis=0).filled(masked.mean())
