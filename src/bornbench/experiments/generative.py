"""Train one model on bitstrings and score it on shots that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from bornbench.backends import IdealQpu, Qpu, device_cost
from bornbench.data.bits import Bits, BitSource, require_bit_source
from bornbench.data.rules import Rule
from bornbench.data.splits import split_shots
from bornbench.errors import InputError, require_at_least
from bornbench.experiments.on_device import (
    DEVICE_METRICS,
    backend_of,
    runs_circuits,
    unless_circuits,
)
from bornbench.experiments.result import Result
from bornbench.experiments.scorecard import Scorecard
from bornbench.experiments.stopwatch import timed
from bornbench.generators.base import UNTRAINED_NOTE, Generator, Trained
from bornbench.generators.file import RecordedDraws
from bornbench.generators.reuse import given_model, is_given, saved_artifacts
from bornbench.metrics.held_out import BLOCKS
from bornbench.metrics.parities import MAX_BITS
from bornbench.mmd import default_bandwidths, mask_rates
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
        "worst_pattern_error",
        "classifier_accuracy",
        "validity",
        "coverage",
        "coverage_exact",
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
        return bool((backend := backend_of(self.model)) and backend.is_noisy)

    @property
    def unused_groups(self) -> tuple[str, ...]:
        return unless_circuits(self.model)

    def split(self) -> tuple[Bits, Bits, Bits]:
        """Train, validation and test. They depend on the independent shots and `seed` alone."""
        return self._split([])

    def _split(self, notes: list[str]) -> tuple[Bits, Bits, Bits]:
        shares = self.validation_share, self.test_share
        return split_shots(self.data, shares, self.seed, self.test_seed, self.thin, notes)

    def input_checks(self) -> list[Callable[[], object]]:
        """What the harness calls before any job runs."""
        return [self._check_given_model] if is_given(self.model) else []

    def _check_given_model(self) -> None:
        given_model(self.model, self.data, *self.split())

    def run(self) -> Result:
        notes: list[str] = []
        train, validation, test = self._split(notes)
        if train.n > MAX_BITS:
            raise InputError(f"Rows of {train.n:,} bits are over the limit of {MAX_BITS:,}.")
        trained, timing = self._trained(train, validation, test)
        recorded = isinstance(trained, RecordedDraws)
        scores = Scorecard(
            trained=trained,
            train=train,
            validation=validation,
            test=test if self.score_test else None,
            rule=self.data if isinstance(self.data, Rule) else None,
            draw_count=MAX_DRAWS if recorded else self.draws,
            bandwidths=self.bandwidths or default_bandwidths(train.n),
            seed=self.seed,
            beside_uniform=self._is_noisy,
        ).result()
        uses = trained.circuit_uses(self.draws) if runs_circuits(self.model) else ()
        cost = device_cost(uses, self.qpu, backend_of(self.model))

        metrics = {**trained.metrics, **scores.metrics, **cost.metrics, **timing}
        metrics |= {"n_bits": train.n, "train_shots": train.total}
        metrics |= {} if recorded else {"n_params": trained.n_params}
        metrics |= {"converged": int(trained.converged), "untrained": int(trained.untrained)}
        notes += [*trained.notes, *cost.notes]
        if not trained.converged:
            notes.append("The model's own sampler did not mix, so the run is not ranked.")
        if trained.untrained:
            notes.append(UNTRAINED_NOTE)
        artifacts = saved_artifacts(self.model, trained, (train, validation, test))
        return Result(
            metrics, trained.curves, {**artifacts, **scores.artifacts}, [*notes, *scores.notes]
        )

    def _trained(
        self, train: Bits, validation: Bits, test: Bits
    ) -> tuple[Trained, dict[str, float]]:
        """The model, and the time that it took if it was trained here."""
        if is_given(self.model):
            return given_model(self.model, self.data, train, validation, test), {}
        getattr(self.model, "load_libraries", lambda: None)()
        trained, seconds = timed(
            lambda: self.model.fit(train, validation, stream(self.seed, "model"))
        )
        return trained, {"train_seconds": seconds}
