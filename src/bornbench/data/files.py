"""Bitstrings from users' files."""

import codecs
import logging
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bornbench.data import npz_roles
from bornbench.data.bits import Bits
from bornbench.data.column_names import role_of
from bornbench.data.columns import Reading, read_columns
from bornbench.data.qiskit_counts import parse_json, read_outcomes, rows_as_text
from bornbench.data.sample_sets import is_sample_set, sample_table
from bornbench.data.setting_names import full_key
from bornbench.data.table import Table
from bornbench.data.tallies import is_serial
from bornbench.data.text_table import read_table
from bornbench.errors import InputError, counted, require_at_least
from bornbench.formats import containers

_JSON = re.compile(rb'\s*(\{|\[\s*["\'{\[\]]|//.*\s*\{)')
_JSON_ROWS = re.compile(rb"\s*\[\s*\[\s*[-\dtf]")


@dataclass(frozen=True)
class BitsFile:
    """A table, a list of bitstrings, a NumPy array or Qiskit's counts. None means "infer it".

    A column is a name, or a position from 1 (-1 is the last), or "none". `member` picks from a
    .zip or .npz. `bit_order` says at which end of a row variable 0 is. `width` is the number of
    bits, which hexadecimal keys do not show. The settings hold for `test_path` too.
    """

    path: Path
    test_path: Path | None = None
    count_column: int | str | None = None
    label_columns: tuple[int | str, ...] | int | str | None = None
    header: bool | None = None
    member: str | None = None
    bit_order: Literal["left", "right"] | None = None
    width: int | None = None

    def __post_init__(self) -> None:
        for key in "path", "test_path":
            if getattr(self, key) is not None:
                object.__setattr__(self, key, path := Path(getattr(self, key)).expanduser())
                if not path.is_file():
                    raise InputError(f"There is no file {path.absolute()}. Check data.{key}.")
        if self.bit_order not in (None, "left", "right"):
            raise InputError(f"bit_order must be left or right, not {self.bit_order!r}.")
        if self.width is not None:
            require_at_least(1, width=self.width)

    def input_files(self) -> list[Path]:
        return [self.path, self.test_path] if self.test_path else [self.path]

    def input_checks(self) -> list[Callable[[], object]]:
        """What the harness calls before any job runs."""
        return [self.load_test if self.test_path else self.load]

    def load(self) -> Bits:
        return _announced(self.path, self._read(self.path))

    def load_test(self) -> Bits | None:
        """The held-out file, if there is one. It must have the columns of the other."""
        if self.test_path is None:
            return None
        train, test = self._read(self.path), self._read(self.test_path)
        if train.bits.n != test.bits.n:
            raise InputError(
                f"{self.test_path} has {counted(test.bits.n, 'bit')} a row, but {self.path} has "
                f"{train.bits.n}. Check data.test_path."
            )
        for ours, theirs in zip(train.names, test.names, strict=False):
            if ours.casefold() != theirs.casefold():
                raise InputError(
                    f"{self.test_path} has the column {theirs[:30]!r} where {self.path} has "
                    f"{ours[:30]!r}. Give both files the same names, in the same order."
                )
        if train.order != test.order:
            raise InputError(
                f"Variable 0 would be the {train.order}most bit in {self.path}, but the "
                f"{test.order}most in {self.test_path}. Set data.bit_order if both are written "
                "the same way round, or else save both in one form."
            )
        if _same_shots(train.bits, test.bits):
            raise InputError(
                f"{self.test_path} holds the same shots as {self.path}, so it is not held out. "
                "Give another file, or leave out data.test_path to have the data split."
            )
        return _announced(self.test_path, test)

    def _read(self, path: Path) -> Reading:
        try:
            with path.open("rb") as stream:
                is_archive = stream.read(4) == containers.ZIP
            if is_archive:
                with zipfile.ZipFile(path) as archive:
                    reading = self._from_archive(archive)
            else:
                reading = self._from_bytes(containers.read_bytes(path))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except containers.UNREADABLE as error:
            raise InputError(f"{path} cannot be read: {error}.") from None
        if self.width not in (None, reading.bits.n):
            raise InputError(
                f"{path} has {reading.bits.n} bits a row; {full_key('width')} is {self.width}."
            )
        return reading

    def _from_bytes(self, content: bytes) -> Reading:
        if content.startswith(containers.NPY):
            return self._from_array(containers.read_array(content))
        content = content.removeprefix(codecs.BOM_UTF8)
        header = self.header
        if _JSON_ROWS.match(content):
            content, header = rows_as_text(content), False
        elif _JSON.match(content):
            if self.label_columns or self.count_column is not None:
                keys = f"{full_key('count_column')} and {full_key('label_columns')}"
                raise InputError(f"{keys} do not apply to JSON.")
            if is_sample_set(document := parse_json(content)):
                settled = replace(self, count_column=-1, label_columns="none")
                return settled._from_table(sample_table(document))
            return self._ordered(read_outcomes(document, self.width))
        table, skipped = self._table(content, header)
        reading = self._from_table(table)
        return reading._replace(said=[*skipped, *reading.said])

    def _table(self, content: bytes, header: bool | None) -> tuple[Table, list[str]]:
        return read_table(content, header)

    def _from_table(self, table: Table) -> Reading:
        return self._ordered(read_columns(table, self.count_column, self.label_columns))

    def _from_array(self, array: np.ndarray) -> Reading:
        if array.ndim and array.shape[1:] in ((), (1,)) and array.dtype.kind in "SU":
            return self._from_bytes("\n".join(map(str, array.ravel().astype(str))).encode())
        if array.ndim != 2 or not array.size or array.dtype.kind in "SU":
            raise InputError(
                f"it holds {array.dtype} of shape {array.shape}. Save numbers, reshaped to "
                "(shots, bits)."
            )
        return self._from_table(Table.of_array(array))

    def _from_archive(self, archive: zipfile.ZipFile) -> Reading:
        files = containers.archived_files(archive)
        if "[Content_Types].xml" in files or "mimetype" in files:
            raise InputError("it is a spreadsheet or a document. Save it as CSV.")
        layouts = containers.archived_layouts(archive)
        tables = npz_roles.bit_arrays(layouts, self.count_column) or list(files)
        chosen = self.member.removesuffix(".npy") if self.member else None
        if chosen is None and len(tables) == 1:
            chosen = tables[0]
        if chosen is None or chosen not in files:
            raise InputError(f"choose with {full_key('member')} from {str(list(files))[:300]}.")
        content = containers.read_member(archive, files[chosen])
        said = [f"its member {chosen!r} alone"] if len(files) > 1 else []
        if tally := npz_roles.count_array(layouts, chosen, self.count_column):
            counts = containers.read_array(containers.read_member(archive, files[tally])).ravel()
            sure = self.count_column is not None or role_of(tally) == "count"
            if not sure and (counts.dtype.kind not in "iuf" or is_serial(counts)):
                raise npz_roles.unclear_counts(tally)
            reading = replace(self, count_column="none")._from_bytes(content)
            reading = reading._replace(bits=Bits.counted(reading.bits.rows, counts), counted=True)
            said = [f"{chosen!r} as bits and {tally!r} as counts"]
        else:
            reading = self._from_bytes(content)
        return reading._replace(said=[*said, *reading.said])

    def _ordered(self, reading: Reading) -> Reading:
        bits, said, names = reading.bits, reading.said, reading.names
        order = self.bit_order or reading.order
        if order == "right":
            bits, names = Bits(np.ascontiguousarray(bits.rows[:, ::-1]), bits.counts), names[::-1]
        if order == "right" or reading.from_strings:
            said = [*said, f"the {order}most bit as variable 0"]
        return reading._replace(bits=bits, said=said, names=names, order=order)


def read_bits(path: str | Path, **settings: Any) -> Bits:
    """The bitstrings in a file. The settings are those of `BitsFile`."""
    return BitsFile(Path(path), **settings).load()


def _same_shots(first: Bits, second: Bits) -> bool:
    if first.total != second.total:
        return False
    first, second = first.distinct(), second.distinct()
    return np.array_equal(first.rows, second.rows) and np.array_equal(first.counts, second.counts)


def _announced(path: Path, reading: Reading) -> Bits:
    bits = reading.bits
    shots = f" ({counted(bits.total, 'shot')})" if bits.total != len(bits.rows) else ""
    size = f"{counted(len(bits.rows), 'row')} of {counted(bits.n, 'bit')}{shots}"
    decisions = f", with {'; '.join(reading.said)}" if reading.said else ""
    logging.getLogger(__name__).info("Read %s as %s%s.", path.name, size, decisions)
    return bits
