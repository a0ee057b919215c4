"""Bitstrings from users' files."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bornbench.data.bits import Bits
from bornbench.errors import InputError, counted, existing_file
from bornbench.formats.sample_files import read_samples
from bornbench.formats.samples import ReadingKeys, SampleKeys, SampleTable


@dataclass(frozen=True)
class BitsFile(ReadingKeys):
    """A table, bitstrings, a NumPy array, or what Qiskit or dimod saved.

    `ReadingKeys` describes the keys that say how it is read, such as `count_column` and `header`.

    Args:
        path: The file.
        test_path: A held-out file, read with the same keys.
        validation_path: A second held-out file, for early stopping and tuning.
    """

    path: Path
    test_path: Path | None = None
    validation_path: Path | None = None

    def __post_init__(self) -> None:
        for key in "path", "validation_path", "test_path":
            if (path := getattr(self, key)) is not None:
                object.__setattr__(self, key, existing_file(path, f"data.{key}"))
        super().__post_init__()

    def input_files(self) -> list[Path]:
        return [path for path in (self.path, self.validation_path, self.test_path) if path]

    def input_checks(self) -> list[Callable[[], object]]:
        """What the harness calls before any job runs."""
        held_out = self.validation_path or self.test_path
        return [self.load_validation, self.load_test] if held_out else [self.load]

    def load(self) -> Bits:
        return announced(self.path, *self._read(self.path))

    def load_validation(self) -> Bits | None:
        """The validation file, if there is one. It must have the columns of `path`."""
        return self._held_out("validation_path")

    def load_test(self) -> Bits | None:
        """The test file, if there is one. It must have the columns of `path`."""
        return self._held_out("test_path", self.validation_path)

    def column_names(self) -> tuple[str, ...] | None:
        """Those of the bits in `path`, if it has a header."""
        return self._read(self.path)[1].labels

    def _held_out(self, key: str, rival: Path | None = None) -> Bits | None:
        if (path := getattr(self, key)) is None:
            return None
        (bits, train), (held_out, table) = self._read(self.path), self._read(path)
        if bits.n != held_out.n:
            raise InputError(
                f"{path} has {counted(held_out.n, 'bit')} a row, but {self.path} has "
                f"{bits.n}. Check data.{key}."
            )
        for ours, theirs in zip(train.labels or (), table.labels or (), strict=False):
            if ours.casefold() != theirs.casefold():
                raise InputError(
                    f"{path} has the column {theirs[:30]!r} where {self.path} has "
                    f"{ours[:30]!r}. Give both files the same names, in the same order."
                )
        if train.order != table.order:
            raise InputError(
                f"Variable 0 would be the {train.order}most bit in {self.path}, but the "
                f"{table.order}most in {path}. Set data.bit_order if both are written "
                "the same way round, or else save both in one form."
            )
        others = {self.path: bits} | ({rival: self._read(rival)[0]} if rival else {})
        for other, shots in others.items():
            if _same_shots(shots, held_out):
                raise InputError(
                    f"{path} holds the same shots as {other}, so it is not held out. "
                    f"Give another file, or leave out data.{key} to have the data split."
                )
        return announced(path, held_out, table)

    def _read(self, path: Path) -> tuple[Bits, SampleTable]:
        return read_table(path, self.sample_keys("data"))


def read_table(path: Path, keys: SampleKeys) -> tuple[Bits, SampleTable]:
    """A file's bits, and the table that says how it was read."""
    table = read_samples(path, keys)
    if table.values.min() < 0:
        table = table.noting("-1 as 0 and +1 as 1")
    try:
        return Bits.of(table.values, table.counts), table
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_bits(path: str | Path, **settings: Any) -> Bits:
    """Read the bitstrings in a file.

    Args:
        path: The file.
        **settings: Those of `BitsFile`.

    Returns:
        Its rows and their counts.
    """
    return BitsFile(Path(path), **settings).load()


def _same_shots(first: Bits, second: Bits) -> bool:
    return first.total == second.total and first.distinct().digest() == second.distinct().digest()


def announced(path: Path, bits: Bits, table: SampleTable) -> Bits:
    """The bits, once the log has been told how they were read."""
    shots = f" ({counted(bits.total, 'shot')})" if bits.total != len(bits.rows) else ""
    size = f"{counted(len(bits.rows), 'row')} of {counted(bits.n, 'bit')}{shots}"
    decisions = f", with {'; '.join(table.notes)}" if table.notes else ""
    logging.getLogger(__name__).info("Read %s as %s%s.", path.name, size, decisions)
    return bits
