"""Controls that compress the anchors into a few modes: what a compact model has to beat."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module

import numpy as np

from bornbench.errors import InputError, require_at_least
from bornbench.fields.cosines import from_cosines, to_cosines
from bornbench.generators.controls import whole_fields
from bornbench.generators.field_base import Anchors, TrainedFlow

_RANKS_TRIED = 24
_FORECASTS_TRIED = 3
_NEGLIGIBLE = 1e-6  # of the largest singular value: the data's own rounding


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedModes(TrainedFlow):
    """Anchor i has the cosine coefficients `weights[i] @ modes`. Between anchors they follow a
    natural cubic spline, and beyond them they are constant.

    Attributes:
        times: Of the anchors.
        shape: Of a field.
        modes: (rank, cosines).
        weights: (anchors, rank). Empty if each anchor is a mode.
        picked: Which cosines, as flat indices. Empty if they are the lowest.
    """

    times: np.ndarray
    shape: tuple[int, int]
    modes: np.ndarray
    weights: np.ndarray
    picked: np.ndarray

    @property
    def n_params(self) -> int:
        return self.modes.size + self.weights.size + self.picked.size

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        return {"model.npz": {"modes": self.modes, "weights": self.weights, "picked": self.picked}}

    def generate(self, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        count = self.modes.shape[1]
        places = self.picked if self.picked.size else _lowest_first(self.shape)[:count]
        coefficients = np.zeros((len(times), self.shape[0] * self.shape[1]))
        coefficients[:, places] = self._blends(np.asarray(times, float)) @ self._anchors
        return from_cosines(coefficients.reshape(-1, *self.shape))

    @cached_property
    def _anchors(self) -> np.ndarray:
        return self.weights @ self.modes if self.weights.size else self.modes

    def _blends(self, times: np.ndarray) -> np.ndarray:
        """(times, anchors): each anchor's weight."""
        from scipy.interpolate import CubicSpline

        spline = CubicSpline(self.times, np.eye(len(self.times)), bc_type="natural")
        return spline(times.clip(self.times[0], self.times[-1]))


class TrainedDmd(TrainedModes):
    """A linear map, which follows from the stored anchors, carries each towards the next, and the
    last into the future. What it misses of the next anchor is blended in linearly."""

    def _blends(self, times: np.ndarray) -> np.ndarray:
        even, step = np.linspace(self.times[0], self.times[-1], len(self.times), retstep=True)
        to_even = super()._blends(even)
        # Each state is a blend of the anchors, so their few singular vectors hold all that moves.
        left, sizes, _ = np.linalg.svd(self._anchors, full_matrices=False)
        kept = sizes > _NEGLIGIBLE * sizes[0]
        basis, sizes = left[:, kept], sizes[kept]
        anchors = basis * sizes
        states = to_even @ anchors
        dynamics = _Dynamics.fit(states, _forecasting_rank(states))

        times = times.clip(self.times[0])
        before = np.searchsorted(self.times, times, "right") - 1
        made = dynamics.advanced(anchors[before], (times - self.times[before]) / step)
        misses = anchors[1:] - dynamics.advanced(anchors[:-1], np.diff(self.times) / step)
        shares = np.interp(times, self.times, np.arange(len(self.times))) - before
        made += shares[:, None] * misses[before.clip(max=len(misses) - 1)]
        return made / sizes @ basis.T


@dataclass(frozen=True)
class _Dynamics:
    """Projected DMD (Schmid, J. Fluid Mech. 656, 2010). What its modes do not span stays put."""

    eigenvalues: np.ndarray
    modes: np.ndarray

    @classmethod
    def fit(cls, states: np.ndarray, rank: int) -> "_Dynamics":
        left, sizes, right = np.linalg.svd(states[:-1], full_matrices=False)
        rank = min(rank, int((sizes > _NEGLIGIBLE * sizes.max(initial=0)).sum()))
        operator = (left[:, :rank] / sizes[:rank]).T @ states[1:] @ right[:rank].T
        values, vectors = np.linalg.eig(operator.T)
        bounded = values.astype(complex) / np.maximum(np.abs(values), 1)  # so that none blows up
        return cls(bounded, vectors.T @ right[:rank])

    def advanced(self, states: np.ndarray, steps: np.ndarray) -> np.ndarray:
        amplitudes = states @ np.linalg.pinv(self.modes)
        return states + ((amplitudes * (self.eigenvalues ** steps[:, None] - 1)) @ self.modes).real


def _forecasting_rank(states: np.ndarray) -> int:
    """The one that best forecasts each of the last few states from those before it."""
    ends = range(max(2, len(states) - _FORECASTS_TRIED), len(states))

    def error(rank: int) -> float:
        fits = ((_Dynamics.fit(states[:end], rank), end) for end in ends)
        gaps = [fit.advanced(states[[end - 1]], np.ones(1)) - states[end] for fit, end in fits]
        return float(np.sum(np.square(gaps)))

    return min([0, *_ranks(len(states) - 1)], key=error)


@dataclass(frozen=True)
class _Compressed:
    budget: int | None = None

    def __post_init__(self) -> None:
        if self.budget is not None:
            require_at_least(1, budget=self.budget)

    def load_libraries(self) -> None:
        """Import now what `fit_fields` would, so that it stays out of the timings."""
        for name in "scipy.fft", "scipy.interpolate":
            import_module(name)

    def smallest(self, count: int, cells: int) -> int:
        """The least budget for `count` anchors of so many cells."""
        return count

    def _sizes(self, budget: int, count: int, cells: int) -> list[tuple[int, int, bool]]:
        """Each way to spend the budget: the rank, the cosines, and whether they are picked."""
        return [
            (rank, min(kept, cells), picks)
            for rank in _ranks(count)[::-1]
            for picks in (False, True)
            if (kept := (budget - (rank * count if rank < count else 0)) // (rank + picks)) >= 1
            and (rank == count or kept >= rank)
        ]

    def _fit(self, anchors: Anchors, kind: type[TrainedModes]) -> TrainedModes:
        """Of those ways, the one that rebuilds the anchors with the least squared error."""
        count, height, width = anchors.fields.shape
        require_at_least(2, anchors=count)
        cells = height * width
        budget = self.budget or count * cells
        if budget < (least := self.smallest(count, cells)):
            raise InputError(
                f"The smallest {type(self).__name__.lower()} of {count} anchors stores {least:,} "
                "numbers. Raise model.budget."
            )
        table = to_cosines(whole_fields(anchors)).reshape(count, cells)
        strongest = np.argsort(-np.square(table).sum(axis=0), kind="stable")
        orders = _lowest_first((height, width)), strongest

        def energy(size: tuple[int, int, bool]) -> float:
            rank, kept, picks = size
            part = table[:, orders[picks][:kept]]
            if rank == count:
                return float(np.square(part).sum())
            return float(np.linalg.eigvalsh(part @ part.T)[-rank:].sum())

        sizes = [(count, cells, False)]
        if budget < count * cells:
            sizes = self._sizes(budget, count, cells)
        rank, kept, picks = max(sizes, key=energy)
        places = orders[picks][:kept]
        modes, weights = table[:, places], np.empty((0, 0))
        if rank < count:
            weights = np.linalg.svd(modes, full_matrices=False)[0][:, :rank]
            modes = weights.T @ modes
        return kind(
            times=anchors.times,
            shape=(height, width),
            modes=modes,
            weights=weights,
            picked=places if picks else places[:0],
            metrics={"rank": rank, "n_cosines": kept},
        )


class Dct(_Compressed):
    """`model=dct`: some of the anchors' cosines, cubic in time.

    It keeps the lowest cosines, or the strongest and their indices, and factors them to a lower
    rank in time where that rebuilds the anchors better.

    Args:
        budget: The most numbers to store. By default nothing is dropped.
    """

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedModes:
        return self._fit(anchors, TrainedModes)


class Pod(_Compressed):
    """`model=pod`: the anchors' leading singular vectors (Sirovich, 1987), cubic in time.

    Args:
        budget: The most numbers to store. A mode takes one for each cell and each anchor.
    """

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedModes:
        return self._fit(anchors, TrainedModes)

    def smallest(self, count: int, cells: int) -> int:
        return count + cells

    def _sizes(self, budget: int, count: int, cells: int) -> list[tuple[int, int, bool]]:
        return [(budget // (count + cells), cells, False)]


class Dmd(_Compressed):
    """`model=dmd`: what `Dct` stores, moved in time by dynamic mode decomposition. It forecasts.

    Args:
        budget: The most numbers to store. By default nothing is dropped.
    """

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedModes:
        return self._fit(anchors, TrainedDmd)


def _ranks(most: int) -> list[int]:
    """From 1 to `most`: all the low ones, and ever fewer of the others."""
    spread = np.geomspace(1, most, _RANKS_TRIED).round().astype(int).tolist()
    return sorted({*spread, *range(1, min(most, _RANKS_TRIED // 2) + 1)})


def _lowest_first(shape: tuple[int, int]) -> np.ndarray:
    """The cosines' flat indices, by rising wavenumber in waves per cell."""
    y, x = np.indices(shape)
    return np.argsort((y * shape[1]) ** 2 + (x * shape[0]) ** 2, axis=None, kind="stable")
