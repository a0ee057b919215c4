"""Train one model on bitstrings and score it on shots that it has not seen."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from bornbench.backends import IdealQpu, Qpu, device_cost
from bornbench.categorical import bits_of, draw_indices
from bornbench.data.bits import Bits, BitSource, require_bit_source
from bornbench.data.splits import split_shots
from bornbench.errors import InputError, require_at_least
from bornbench.experiments.on_device import DEVICE_METRICS, runs_circuits, unless_circuits
from bornbench.experiments.result import Artifact, Result
from bornbench.experiments.stopwatch import timed
from bornbench.generators.base import UNTRAINED_NOTE, Generator, Trained
from bornbench.metrics.copying import MOST_DRAWS, check_copying, copy_rate
from bornbench.metrics.held_out import BLOCKS, log_likelihood, mmd2, model_parities
from bornbench.metrics.parities import MAX_BITS, choose_masks
from bornbench.mmd import default_bandwidths, mask_rates
from bornbench.plots.generative import fit_figure
from bornbench.streams import stream

MAX_DRAWS = 100_000


@dataclass(frozen=True, kw_only=True)
class Generative:
    """`experiment=generative`: train a model of bitstrings, and score it on held-out shots.

    Args:
        data: The source of the shots.
        model: What is trained.
        seed: Fixes the split, the training and the scoring.
        validation_share: Of the shots, for early stopping and tuning, unless the data has its own.
        test_share: Of the shots, unless the data has a test set of its own.
        draws: These are saved, and score a model that offers nothing better.
        bandwidths: The sigmas of the scoring kernel. By default they follow from the width.
        thin: Use one row in so many: by default, those found independent.
        test_seed: Picks the same test shots for every `seed`, so that no seed tunes on them.
        score_test: With False, the test shots are not used.
        qpu: The device on which circuits are costed.
    """

    data: BitSource
    model: Generator
    seed: int = 0
    validation_share: float = 0.1
    test_share: float = 0.2
    draws: int = 2048
    bandwidths: tuple[float, ...] = ()
    thin: int | None = None
    test_seed: int | None = None
    score_test: bool = True
    qpu: Qpu = field(default_factory=IdealQpu)

    headline: ClassVar = (
        "mmd2_test",
        "mmd2_test_se",
        "mmd2_floor",
        "log_likelihood_test",
        "converged",
        "copied",
        "n_params",
        "train_seconds",
    )
    tuning_metrics: ClassVar = (
        "*_validation",
        "*_validation_se",
        "n_params",
        "cx_count",
        *DEVICE_METRICS,
        "mixing_sweeps",
        "train_seconds",
    )

    def __post_init__(self) -> None:
        require_bit_source(self.data)
        if self._is_noisy:
            object.__setattr__(self, "headline", (*self.headline, "mmd2_uniform"))
        require_at_least(0, test_seed=self.test_seed or 0)
        if self.thin is not None:
            require_at_least(1, thin=self.thin)
        shares = self.validation_share, self.test_share
        if not (min(shares) > 0 and sum(shares) < 1):
            raise InputError(
                f"validation_share and test_share must be above 0 and sum to under 1, not {shares}."
            )
        require_at_least(BLOCKS, draws=self.draws)
        if self.draws > MAX_DRAWS:
            raise InputError(f"draws must be at most {MAX_DRAWS:,}, not {self.draws:,}.")
        if self.bandwidths:
            mask_rates(self.bandwidths)
        if not hasattr(self.model, "fit"):
            raise InputError(
                f"{type(self.model).__name__} is not a model of bitstrings. "
                "Use model=iqp, rbm or independent."
            )
        getattr(self.model, "check_for_bits", lambda: None)()

    @property
    def _is_noisy(self) -> bool:
        return getattr(getattr(self.model, "backend", None), "is_noisy", False)

    @property
    def unused_groups(self) -> tuple[str, ...]:
        return unless_circuits(self.model)

    def split(self) -> tuple[Bits, Bits, Bits]:
        """Train, validation and test. They depend on the independent shots and `seed` alone."""
        return self._split([])

    def _split(self, notes: list[str]) -> tuple[Bits, Bits, Bits]:
        shares = self.validation_share, self.test_share
        return split_shots(self.data, shares, self.seed, self.test_seed, self.thin, notes)

    def run(self) -> Result:
        notes: list[str] = []
        train, validation, test = self._split(notes)
        if train.n > MAX_BITS:
            raise InputError(f"Rows of {train.n:,} bits are over the limit of {MAX_BITS:,}.")
        getattr(self.model, "load_libraries", lambda: None)()
        trained, seconds = timed(
            lambda: self.model.fit(train, validation, stream(self.seed, "model"))
        )

        bandwidths = self.bandwidths or default_bandwidths(train.n)
        masks = choose_masks(train.n, bandwidths, stream(self.seed, "masks"))
        estimates, draws = model_parities(trained, masks, self.draws, stream(self.seed, "scoring"))

        metrics = {**trained.metrics, "n_params": trained.n_params, "train_seconds": seconds}
        metrics |= {"n_bits": train.n, "train_shots": train.total}
        held = {"validation": validation} | ({"test": test} if self.score_test else {})
        scores = {}
        for name, part in held.items():
            score = scores[name] = mmd2(estimates, part, masks, stream(self.seed, name))
            metrics |= {f"mmd2_{name}": score.value, f"mmd2_{name}_se": score.se}
            if likelihood := log_likelihood(trained, part):
                metrics[f"log_likelihood_{name}"], metrics[f"log_likelihood_{name}_se"] = likelihood
                if margin := trained.likelihood_margin():
                    metrics[f"log_likelihood_{name}_lower"] = likelihood[0] - margin
                    metrics[f"log_likelihood_{name}_upper"] = likelihood[0] + margin
        artifacts: dict[str, Artifact] = dict(trained.artifacts())
        uses = trained.circuit_uses(self.draws) if runs_circuits(self.model) else ()
        cost = device_cost(uses, self.qpu)
        metrics |= cost.metrics
        notes += [*trained.notes, *cost.notes]
        metrics |= {"converged": int(trained.converged), "untrained": int(trained.untrained)}
        if not trained.converged:
            notes.append("The model's own sampler did not mix, so the run is not ranked.")
        if trained.untrained:
            notes.append(UNTRAINED_NOTE)
        if draws is None and (self.score_test or trained.distribution() is None):
            draws = trained.draw(self.draws, stream(self.seed, "draws"))
        metrics |= self._copying(trained, draws, train, list(held.values()), notes)
        if not self.score_test:
            return Result(metrics, trained.curves, artifacts, notes)

        metrics |= {"mmd2_floor": scores["test"].floor, "test_shots": test.total}
        if self._is_noisy:
            flat = np.broadcast_to(masks.orders == 0, estimates.shape).astype(float)
            metrics["mmd2_uniform"] = mmd2(flat, test, masks, stream(self.seed, "uniform")).value
        metrics["copy_rate_floor"] = copy_rate(test, train, stream(self.seed, "copy floor"))
        if draws is not None:
            artifacts["draws.npz"] = {"rows": draws}
        artifacts["fit.png"] = fit_figure(
            scores["test"], masks, estimates, trained.curves, test, draws, stream(self.seed, "plot")
        )
        return Result(metrics, trained.curves, artifacts, notes)

    def _copying(
        self,
        trained: Trained,
        draws: np.ndarray | None,
        train: Bits,
        held: list[Bits],
        notes: list[str],
    ) -> dict[str, float]:
        """`held` are the validation shots and, if they are scored, the test shots."""
        rng = stream(self.seed, "copying")
        if (distribution := trained.distribution()) is not None:
            # Narrow data needs many draws to show a copy, and these cost nothing.
            draws = bits_of(draw_indices(distribution, MOST_DRAWS, rng), train.n)
        if draws is None:
            notes.append("The model cannot be sampled here, so it was not checked for copying.")
            return {"copied": 0}
        shots = Bits.of(draws)
        rate, found = copy_rate(shots, train, rng), check_copying(shots, train, held[0], rng)
        if len(held) > 1:  # it may have been fitted to the validation shots too
            both = Bits(np.r_[train.rows, held[0].rows], np.r_[train.counts, held[0].counts])
            found = max(found, check_copying(shots, both, held[1], rng), key=lambda f: f.copied)
        if found.copied:
            notes.append(
                f"The model is a copy of its training data, so the run is not ranked. {rate:.0%} "
                "of its draws equal a training row, or nearly. A row seen once is drawn "
                f"{found.training_hits:.2g} times on average if it was trained on, and "
                f"{found.held_out_hits:.2g} times if it was held out."
            )
        elif found.suspect:
            notes.append(
                "The draws lean towards the training rows, though too little to call the model a "
                "copy: it may be overfitted, or replay part of the time."
            )
        return {"copied": int(found.copied), "copy_rate": rate}
