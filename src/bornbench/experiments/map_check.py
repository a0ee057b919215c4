"""One data set's place on the correlation map, beside IQP's lead over the best classical model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench import generators, progress
from bornbench.data.bits import Bits, BitSource, require_bit_source
from bornbench.data.splits import split_shots
from bornbench.errors import InputError, require_between
from bornbench.experiments.result import Result
from bornbench.generators.base import Generator, Trained
from bornbench.iqp.engines import EXACT_UP_TO
from bornbench.metrics.held_out import log_probabilities, mean_over_shots
from bornbench.metrics.placement import explanation, place
from bornbench.streams import stream

_SHARES = 0.1, 0.2  # of validation and test, as in experiment=generative
_RIVALS = {
    "independent": generators.Independent,
    "chow_liu": generators.ChowLiu,
    "histogram": generators.Histogram,
    "mixture": generators.Mixture,
    "bitflip": generators.Bitflip,
    "autoregressive": generators.Autoregressive,
    "mps": generators.MpsBorn,
    "rbm": generators.RbmBits,
}


@dataclass(frozen=True, kw_only=True)
class MapCheck:
    """`experiment=map_check`: place a data set on the map, and train IQP and its rivals on it.

    The rival is chosen on validation shots. The lead over it is in nats a test shot.

    Args:
        data: The source of the shots.
        model: The model whose lead is measured.
        rivals: Classical choices of `model`, each trained with its defaults.
        max_bits: Of wider rows only the first so many are used, since IQP needs a likelihood.
        seed: Fixes the split, the null and the training.
    """

    data: BitSource
    model: Generator
    rivals: tuple[str, ...] = tuple(name for name in _RIVALS if name != "rbm")
    max_bits: int = 14
    seed: int = 0

    headline: ClassVar = ("qcli", "cci", "promising", "lead", "lead_se")

    def __post_init__(self) -> None:
        require_bit_source(self.data)
        require_between(2, EXACT_UP_TO, max_bits=self.max_bits)
        if not self.rivals or not set(self.rivals) <= set(_RIVALS):
            raise InputError(
                f"rivals must be some of {', '.join(_RIVALS)}, not {list(self.rivals)}."
            )
        if not hasattr(self.model, "fit"):
            raise InputError("The map is checked with a model of bitstrings. Use model=iqp.")

    def run(self) -> Result:
        notes: list[str] = []
        parts = split_shots(self.data, _SHARES, self.seed, None, None, notes)
        if (n := parts[0].n) > self.max_bits:
            notes.append(f"The map and the models see the first {self.max_bits} of {n:,} bits.")
        train, validation, test = (
            Bits(part.rows[:, : self.max_bits], part.counts).distinct() for part in parts
        )
        placed = place(Bits.joined(train, validation, test), stream(self.seed, "null"), 1).metrics

        def fitted(model: Generator) -> Trained:
            with progress.listening(None):  # the models' curves have names in common
                return model.fit(train, validation, stream(self.seed, "model"))

        ours = _logs(fitted(self.model), test)
        rivals = {name: fitted(_RIVALS[name]()) for name in self.rivals}
        best = max(rivals, key=lambda name: _logs(rivals[name], validation) @ validation.counts)
        theirs = {name: _logs(rival, test) for name, rival in rivals.items()}
        lead, error = mean_over_shots(ours - theirs[best], test)

        metrics = {**placed, "lead": lead, "lead_se": error, f"rival_is_{best}": 1}
        metrics["test_shots"] = test.total
        for name, logs in {"test": ours, **theirs}.items():
            metrics[f"log_likelihood_{name}"] = mean_over_shots(logs, test)[0]
        return Result(metrics, notes=[explanation(placed), *notes])


def _logs(trained: Trained, shots: Bits) -> np.ndarray:
    if (logs := log_probabilities(trained, shots.rows)) is None:
        raise InputError(
            "The map is checked by likelihoods, and this model has none. Use model=iqp."
        )
    return logs
