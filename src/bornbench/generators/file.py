"""Draws that a user's own generator or device made, scored as a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bornbench.data.bits import Bits
from bornbench.data.files import announced, read_table
from bornbench.data.serial import independent_shots
from bornbench.errors import InputError, counted, existing_file
from bornbench.formats.samples import ReadingKeys
from bornbench.generators.base import Generator, Trained
from bornbench.metrics.held_out import BLOCKS


@dataclass(frozen=True, kw_only=True, eq=False)
class RecordedDraws(Trained):
    """A fixed stock of independent draws, from a model of which nothing else is known."""

    shots: Bits

    @property
    def n_params(self) -> int:
        return 0

    def artifacts(self) -> dict[str, str]:
        return {}

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Fewer than `count` if the stock is smaller: a draw used twice would shrink the errors."""
        return self.shots.sample(count, rng)


@dataclass(frozen=True, kw_only=True)
class GeneratedFile(Generator, ReadingKeys):
    """`model=file`: draws in any form that `BitsFile` reads, with the same `ReadingKeys`.

    Args:
        path: The file.
        thin: Use one row in so many: by default, those found independent.
    """

    path: Path
    thin: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", existing_file(self.path, "model.path"))
        super().__post_init__()

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> RecordedDraws:
        return self.read(train)

    def read(self, train: Bits, names: Sequence[str] | None = None) -> RecordedDraws:
        """Read the draws, and hold them to the data.

        Args:
            train: Shots of the data.
            names: Those of the data's columns. If the draws have the same, they are put in order.

        Returns:
            The draws that can pass for independent.
        """
        bits, table = read_table(self.path, self.sample_keys("model"))
        if bits.n != train.n:
            raise InputError(
                f"{self.path} has {counted(bits.n, 'bit')} a row, but the data has {train.n}. "
                "Check model.path, and model.label_columns if a column is no bit."
            )
        ours, theirs = ([name.casefold() for name in each or ()] for each in (names, table.labels))
        if ours != theirs and sorted(ours) == sorted(set(theirs)):
            bits = Bits(bits.rows.take([theirs.index(name) for name in ours], axis=1), bits.counts)
            table = table.noting("the columns in the data's order")
        thinned = independent_shots(announced(self.path, bits, table), self.thin)
        shots, notes = thinned.bits.distinct(), []
        if thinned.reason:
            notes.append(
                f"Only {shots.total:,} of the {bits.total:,} draws are used: {thinned.reason}. "
                "Set model.thin=1 if they are independent."
            )
        if shots.total < BLOCKS:
            reason = f"{self.path} has {counted(shots.total, 'draw')}. Give at least {BLOCKS}."
            raise InputError(" ".join([reason, *notes]))
        if _fits_reversed(shots, train):
            other = "left" if table.order == "right" else "right"
            notes.insert(0, f"The draws fit far better reversed. Try model.bit_order={other}.")
        return RecordedDraws(shots=shots, notes=notes, metrics={"draws": shots.total})


def _fits_reversed(shots: Bits, train: Bits) -> bool:
    """By the bits' means, beyond five standard errors."""
    given, reverse = (
        np.sum((each - train.means) ** 2) for each in (shots.means, shots.means[::-1])
    )
    return bool(given > 4 * reverse + 25 * 0.25 * (1 / shots.total + 1 / train.total))
