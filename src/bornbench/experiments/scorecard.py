"""Every score of one trained model of bitstrings, as metrics, notes and a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bornbench.block_metrics import as_metrics
from bornbench.categorical import bits_of, draw_indices
from bornbench.data.bits import Bits
from bornbench.data.rules import Rule
from bornbench.experiments.result import Artifact, Result
from bornbench.generators.base import Trained
from bornbench.generators.file import RecordedDraws
from bornbench.generators.independent import Independent
from bornbench.metrics import copying, held_out
from bornbench.metrics.generalisation import generalisation
from bornbench.metrics.parities import Masks, choose_masks
from bornbench.metrics.patterns import candidate_subsets, worst_pattern
from bornbench.metrics.two_sample import classifier_accuracy
from bornbench.plots.generative import fit_figure
from bornbench.streams import stream

_MOST_EXTRA_COPIES = 1.25  # of a model's draws, for each among as many held-out shots


class _Held(NamedTuple):
    """Held-out shots in blocks, those joined, and the log probability of each of their rows."""

    blocks: tuple[Bits, ...]
    shots: Bits
    logs: np.ndarray | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Scorecard:
    """The masks, test blocks and candidate patterns depend on the data and `seed` alone.

    Args:
        trained: The model.
        train: The shots that it was fitted to.
        validation: The shots that it was tuned on.
        test: With None, only the validation scores and the check for copying are made.
        rule: The data's, if it has one.
        draw_count: How many draws to ask for. All scores share them.
        bandwidths: The sigmas of the MMD's kernel.
        seed: Fixes all the scoring.
        beside_uniform: Whether to add `mmd2_uniform`, the score of pure noise.
    """

    trained: Trained
    train: Bits
    validation: Bits
    test: Bits | None
    rule: Rule | None
    draw_count: int
    bandwidths: Sequence[float]
    seed: int
    beside_uniform: bool = False

    def result(self) -> Result:
        notes: list[str] = []
        metrics, _, _ = self._fit("validation", self.validation)
        # One objective for searches that must work at any width.
        likelihood = metrics.get("log_likelihood_validation")
        likelihood = metrics.get("log_likelihood_validation_lower", likelihood)
        metrics["loss_validation"] = (
            metrics["mmd2_validation"] if likelihood is None else -likelihood
        )
        metrics |= self._copying(notes)
        if self.test is None:
            return Result(metrics, notes=notes)
        scores, artifacts = self._tested(self.test, notes)
        return Result(metrics | scores, artifacts=artifacts, notes=notes)

    def _stream(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, purpose)

    @cached_property
    def _masks(self) -> Masks:
        return choose_masks(self.train.n, self.bandwidths, self._stream("masks"))

    @cached_property
    def _parities(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The model's, and the draws behind them if it offers nothing better."""
        rng = self._stream("scoring")
        return held_out.model_parities(self.trained, self._masks, self.draw_count, rng)

    @cached_property
    def _draws(self) -> np.ndarray | None:
        if (draws := self._parities[1]) is not None:
            return draws
        return self.trained.draw(self.draw_count, self._stream("draws"))

    @cached_property
    def _held(self) -> dict[str, _Held]:
        held = {}
        for name, part in ("validation", self.validation), ("test", self.test):
            if part is not None:
                blocks = held_out.deal_blocks(part, self._stream(name))  # the same as `mmd2` deals
                shots = Bits.joined(*blocks)
                logs = held_out.log_probabilities(self.trained, shots.rows)
                held[name] = _Held(blocks, shots, logs)
        return held

    def _fit(
        self, name: str, part: Bits
    ) -> tuple[dict[str, float], held_out.Mmd2, dict[str, np.ndarray]]:
        """The MMD and the likelihood on held-out shots: as metrics, in full, and by block."""
        mmd = held_out.mmd2(self._parities[0], part, self._masks, self._stream(name))
        metrics = {f"mmd2_{name}": mmd.value, f"mmd2_{name}_se": mmd.se}
        by_block = {f"mmd2_{name}": mmd.blocks}
        blocks, shots, logs = self._held[name]
        if logs is not None:
            key, (mean, se) = f"log_likelihood_{name}", held_out.mean_over_shots(logs, shots)
            metrics |= {key: mean, f"{key}_se": se}
            if margin := self.trained.likelihood_margin():
                metrics |= {f"{key}_lower": mean - margin, f"{key}_upper": mean + margin}
            if np.isfinite(mean):
                owners = np.repeat(range(len(blocks)), [len(block.rows) for block in blocks])
                sizes = np.bincount(owners, shots.counts)
                means = np.bincount(owners, logs * shots.counts) / sizes
                by_block[key] = held_out.block_scores(means, sizes)
        return metrics, mmd, by_block

    def _tested(
        self, test: Bits, notes: list[str]
    ) -> tuple[dict[str, float], Mapping[str, Artifact]]:
        known, draws, blocks = (self.train, self.validation), self._draws, self._held["test"].blocks
        metrics, mmd, by_block = self._fit("test", test)
        metrics |= {"mmd2_floor": mmd.floor, "test_shots": test.total}
        if self.beside_uniform:
            flat, rng = np.zeros(self._parities[0].shape), self._stream("uniform")
            metrics["mmd2_uniform"] = held_out.mmd2(flat, test, self._masks, rng).value
        metrics["copy_rate_floor"] = copying.copy_rate(test, self.train, self._stream("copy floor"))

        subsets = candidate_subsets(self.train, self._stream("subsets"))
        rng = self._stream("patterns")
        pattern = worst_pattern(self.trained, self._parities[1], subsets, known, blocks, rng)
        metrics |= _with_floor("worst_pattern_error", pattern.value, pattern.se, pattern.floor)
        by_block["worst_pattern_error"] = pattern.blocks
        metrics |= as_metrics(by_block, _fingerprint(blocks))

        artifacts: dict[str, Artifact] = {}
        told = None
        if draws is not None:
            told = classifier_accuracy(draws, subsets, known, test, self._stream("classifier"))
            metrics |= _with_floor("classifier_accuracy", told.value, told.se, told.floor)
            metrics |= self._generalisation(draws, notes)
            artifacts["draws.npz"] = {"rows": draws}
        artifacts["fit.png"] = fit_figure(
            (mmd, pattern, told),
            self._masks,
            self._parities[0],
            self.trained.curves,
            test,
            draws,
            self._stream("plot"),
        )
        return metrics, artifacts

    def _generalisation(self, draws: np.ndarray, notes: list[str]) -> dict[str, float]:
        if self.rule is None:
            return {}
        scores = generalisation(draws, Bits.joined(self.train, self.validation), self.rule)
        if not scores:
            notes.append(
                "The model was given every valid string, so it has no validity or coverage. "
                "Lower data.rows, or raise n."
            )
        elif "validity" not in scores:
            notes.append("Every draw is a row that the model was given, so it has no validity.")
        return scores

    def _copying(self, notes: list[str]) -> dict[str, float]:
        rng, train, test = self._stream("copying"), self.train, self.test
        draws: np.ndarray | None
        if (distribution := self.trained.distribution()) is not None:
            # Narrow data needs many draws to show a copy, and these cost nothing.
            draws = bits_of(draw_indices(distribution, copying.MOST_DRAWS, rng), train.n)
        elif (draws := self._draws) is None:
            notes.append("The model cannot be sampled here, so it was not checked for copying.")
            return {"copied": 0}
        shots = Bits.of(draws)
        rate = copying.copy_rate(shots, train, rng)
        found = copying.check_copying(shots, train, self.validation, rng)
        known, held = train, self.validation
        if test is not None:  # it may have been fitted to the validation shots too
            known, held = Bits.joined(train, self.validation), test
            second = copying.check_copying(shots, known, test, rng)
            found = max(found, second, key=lambda each: each.copied)
            unknown = self.trained.metrics.get("split_unknown")
            if (unknown or isinstance(self.trained, RecordedDraws)) and copying.replays_test_rows(
                shots, known, test
            ):
                notes.append("The model replays test rows: it has seen them, so it is not ranked.")
                return {"copied": 1, "copy_rate": rate}
        if found.copied and self._has_reason_to_lean(shots, known, held, rng):
            notes.append(
                "The draws lean towards the training rows, but held-out shots repeat those about "
                "as often, and the likelihood bears the model out. So it is not called a copy."
            )
            return {"copied": 0, "copy_rate": rate}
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

    def _has_reason_to_lean(
        self, draws: Bits, known: Bits, held: Bits, rng: np.random.Generator
    ) -> bool:
        """Where rows recur and have no pattern, as a random circuit's do, the best possible model
        prefers those that it saw. Leaving it out would hand the lead to a worse one."""
        _, shots, logs = self._held["validation" if self.test is None else "test"]
        if logs is None:
            return False
        plain = Independent().fit(self.train, self.validation, rng).log_probability(shots.rows)
        own, fresh = (copying.copy_rate(each, known, rng) for each in (draws, held))
        return bool((logs - plain) @ shots.counts > 0 and own <= _MOST_EXTRA_COPIES * fresh)


def _with_floor(name: str, value: float, se: float, floor: float) -> dict[str, float]:
    return {name: value, f"{name}_se": se, f"{name}_floor": floor}


def _fingerprint(blocks: Sequence[Bits]) -> int:
    """Equal for equal blocks, and small enough to pass through any store as a float."""
    return int.from_bytes(Bits.joined(*blocks).digest()[:5], "little")
