"""A mixture of independent bits, fitted by EM (Dempster, Laird and Rubin 1977)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, logit

from bornbench.categorical import draw_indices
from bornbench.data.bits import Bits
from bornbench.errors import require_at_least, require_between, require_positive
from bornbench.generators.base import Reusable
from bornbench.generators.independent import Independent
from bornbench.generators.saved import read_arrays
from bornbench.generators.tractable import Tractable, at_most, mean_loss
from bornbench.training import Trainer

SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
MAX_COMPONENTS = 4096
_CHUNK_CELLS = 2**18
_CHECKED_ROWS = 4096
_LEAST_SMOOTHING = 0.01
_PATIENCE, _TOLERANCE = 5, 1e-4  # EM stops after so many steps that gain under this share


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedMixture(Tractable):
    """Pick a component by its weight, then each bit on its own.

    Attributes:
        weights: Of the components.
        log_odds: Of bit i being 1 in component k, at [k, i].
    """

    weights: np.ndarray
    log_odds: np.ndarray

    @classmethod
    def load(cls, path: str | Path) -> "TrainedMixture":
        return cls(**read_arrays(path, "weights", "log_odds"))

    @property
    def n(self) -> int:
        return self.log_odds.shape[1]

    @property
    def n_params(self) -> int:
        return self.log_odds.size + len(self.weights) - 1

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        return {"model.npz": {"weights": self.weights, "log_odds": self.log_odds}}

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        chances = expit(self.log_odds)[draw_indices(self.weights, count, rng)]
        return (rng.random(chances.shape) < chances).view(np.uint8)

    def log_probability(
        self, rows: np.ndarray, precision: type[np.floating] = np.float64
    ) -> np.ndarray:
        logs = np.empty(len(rows))
        for part, _, joint, top in self.joints(rows, precision):
            logs[part] = top + np.log(joint.sum(axis=0))
        return logs

    def joints(
        self, rows: np.ndarray, precision: type[np.floating]
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """For each slice of rows: those as floats, p(k, row) / exp(top) at [k, row], and top."""
        offsets = np.log(self.weights) - np.logaddexp(0, self.log_odds).sum(axis=1)
        slopes, offsets = self.log_odds.astype(precision), offsets.astype(precision)[:, None]
        height = max(256, _CHUNK_CELLS // max(slopes.shape))
        for start in range(0, len(rows), height):
            values = rows[part := slice(start, start + height)].astype(precision)
            joint = slopes @ values.T
            joint += offsets
            joint -= (top := joint.max(axis=0))
            np.exp(joint.clip(min=-50, out=joint), out=joint)  # subnormal numbers are slow
            yield part, values, joint, top


@dataclass
class _Fits:
    """The validation loss of each run of EM so far, and the runs at the chosen size."""

    losses: list[float] = field(default_factory=list)
    members: list[dict[str, Any]] = field(default_factory=list)

    def state_dict(self) -> dict[str, Any]:
        return vars(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


@dataclass(frozen=True, kw_only=True)
class Mixture(Reusable):
    """A Bernoulli mixture. Runs of EM from several starts are averaged, which is a mixture too.

    Args:
        components: Of one run. By default they double, up to 256, until validation has twice
            failed to improve.
        smoothing: Shots of the overall frequencies added to each component. By default
            validation chooses at every step.
        restarts: Runs at the chosen size. Each joins the average if that helps on validation.
        iterations: The most steps of a run. Its best one on validation is kept.
    """

    components: int | None = None
    smoothing: float | None = None
    restarts: int = 8
    iterations: int = 100

    def __post_init__(self) -> None:
        require_at_least(1, restarts=self.restarts, iterations=self.iterations)
        if self.components is not None:
            require_between(1, MAX_COMPONENTS, components=self.components)
        if self.smoothing is not None:
            require_positive(smoothing=self.smoothing)

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedMixture:
        train, held = train.distinct(), at_most(validation, _CHECKED_ROWS, rng)
        sizes = (self.components,) if self.components else SIZES
        fits, runs = _Fits(), len(sizes) + self.restarts - 1
        with Trainer("mixture", runs, rng) as trainer:
            for run in trainer.steps(runs, fits):
                if run >= len(sizes):
                    size = len(fits.members[0]["weights"])
                    members = [*fits.members, self._run(size, train, held, rng)]
                elif run < 3 or trainer.best["loss"] in fits.losses[-2:]:
                    members = [self._run(sizes[run], train, held, rng)]
                else:
                    continue
                fits.losses.append(_loss(_average(members), held))
                if trainer.keep(fits.losses[-1]):
                    fits.members = members
                trainer.report(run + 1, validation_loss=trainer.best["loss"])
        first = fits.members[0]
        metrics = {"components": len(first["weights"]), "smoothing": first["smoothing"]}
        metrics["members"] = len(fits.members)
        return _average(fits.members, curves=trainer.curves, metrics=metrics)

    def _run(self, size: int, train: Bits, held: Bits, rng: np.random.Generator) -> dict[str, Any]:
        """EM from components that each lean towards a random shot. Noise parts equal ones."""
        prior = Independent().fit(train, held, rng).frequencies
        seeds = train.rows[draw_indices(train.counts, size, rng)]
        leaning = logit(prior) + 0.5 * (seeds - prior) + 0.1 * rng.normal(size=seeds.shape)
        model = TrainedMixture(weights=np.full(size, 1 / size), log_odds=leaning)
        smoothing, best, least, stalled = self.smoothing or 1.0, {}, np.inf, 0
        for _ in range(self.iterations):
            shots, ones = _expected_counts(model, train)
            trials = [smoothing * factor for factor in ([1] if self.smoothing else [1, 0.7, 1.4])]
            models = [_maximized(shots, ones, prior, each) for each in trials]
            losses = [_loss(each, held) for each in models]
            loss, model = min(losses), models[pick := int(np.argmin(losses))]
            smoothing = self.smoothing or max(_LEAST_SMOOTHING, trials[pick])
            stalled = 0 if loss < least * (1 - _TOLERANCE) else stalled + 1
            if loss < least:
                least, best = loss, model.artifacts()["model.npz"] | {"smoothing": trials[pick]}
            if stalled == _PATIENCE:
                break
        return best


def _loss(model: TrainedMixture, held: Bits) -> float:
    return mean_loss(model.log_probability(held.rows, np.float32), held)


def _expected_counts(model: TrainedMixture, train: Bits) -> tuple[np.ndarray, np.ndarray]:
    """Each component's shots, and those in which each bit is 1."""
    shots, ones = np.zeros(len(model.weights)), np.zeros(model.log_odds.shape)
    for part, values, joint, _ in model.joints(train.rows, np.float32):
        weights = train.counts[part].astype(np.float32) / joint.sum(axis=0)
        values *= weights[:, None]
        shots += joint @ weights
        ones += joint @ values
    return shots, ones


def _maximized(
    shots: np.ndarray, ones: np.ndarray, prior: np.ndarray, smoothing: float
) -> TrainedMixture:
    zeros = (shots[:, None] - ones).clip(min=0)
    log_odds = np.log(ones + smoothing * prior) - np.log(zeros + smoothing * (1 - prior))
    return TrainedMixture(weights=(shots + 1) / (shots + 1).sum(), log_odds=log_odds)


def _average(members: list[dict[str, Any]], **rest: Any) -> TrainedMixture:
    weights = np.concatenate([each["weights"] for each in members]) / len(members)
    log_odds = np.concatenate([each["log_odds"] for each in members])
    return TrainedMixture(weights=weights, log_odds=log_odds, **rest)
