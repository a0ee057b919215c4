"""Bitstrings from users' files."""

import codecs
import logging
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bornbench.data import containers
from bornbench.data.bits import Bits
from bornbench.data.column_names import role_of
from bornbench.data.columns import Reading, is_none, read_columns
from bornbench.data.qiskit_counts import read_json
from bornbench.data.table import Table
from bornbench.data.text_table import read_table
from bornbench.errors import InputError, require_at_least
from bornbench.mrf.text_file import counted

_JSON = re.compile(rb'\s*(\{|\[\s*["\'{\[\]]|//.*\s*\{)')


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
        if train.names != test.names and sorted(train.names) == sorted(test.names):
            raise InputError(f"{self.test_path} must have its columns in the order of {self.path}.")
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
            raise InputError(f"{path} has {reading.bits.n} bits a row; data.width is {self.width}.")
        return reading

    def _from_bytes(self, content: bytes) -> Reading:
        if content.startswith(containers.NPY):
            return self._from_array(containers.read_array(content))
        content = content.removeprefix(codecs.BOM_UTF8)
        if _JSON.match(content):
            if self.label_columns or self.count_column is not None:
                raise InputError("data.count_column and data.label_columns do not apply to JSON.")
            return self._ordered(read_json(content, self.width), "right")
        table, skipped = read_table(content, self.header)
        reading = read_columns(table, self.count_column, self.label_columns)
        return self._ordered(reading._replace(said=[*skipped, *reading.said]))

    def _from_array(self, array: np.ndarray, counts: np.ndarray | None = None) -> Reading:
        if array.ndim == 1 and array.dtype.kind in "SU" and counts is None:
            return self._from_bytes("\n".join(map(str, array.astype(str))).encode())
        if array.ndim != 2 or not array.size or array.dtype.kind in "SU":
            raise InputError(
                f"it holds {array.dtype} of shape {array.shape}. Save numbers, reshaped to "
                "(shots, bits)."
            )
        count_column = self.count_column if counts is None else "none"
        reading = read_columns(Table.of_array(array), count_column, self.label_columns)
        if counts is not None:
            reading = reading._replace(bits=Bits.counted(reading.bits.rows, counts))
        return self._ordered(reading)

    def _from_archive(self, archive: zipfile.ZipFile) -> Reading:
        files = containers.archived_files(archive)
        if "[Content_Types].xml" in files or "mimetype" in files:
            raise InputError("it is a spreadsheet or a document. Save it as CSV.")
        shapes = {}
        for name, file in files.items():
            if file.filename.endswith(".npy"):
                with archive.open(file) as stream:
                    shapes[name] = containers.array_layout(stream)[0]
        tables = [name for name, shape in shapes.items() if len(shape) > 1] or list(files)
        chosen = self.member.removesuffix(".npy") if self.member else None
        if chosen is None and len(tables) == 1:
            chosen = tables[0]
        if chosen is None or chosen not in files:
            raise InputError(f"choose with data.member from {str(list(files))[:300]}.")
        content = containers.read_member(archive, files[chosen])
        said = [f"its member {chosen!r} alone"] if len(files) > 1 else []
        beside = [name for name in shapes if shapes[name] == shapes.get(chosen, (None,))[:1]]
        if counts := self._count_array([name for name in beside if name != chosen]):
            weights = containers.read_array(containers.read_member(archive, files[counts]))
            reading = self._from_array(containers.read_array(content), weights)
            said = [f"{chosen!r} as bits and {counts!r} as counts"]
        else:
            reading = self._from_bytes(content)
        return reading._replace(said=[*said, *reading.said])

    def _count_array(self, names: list[str]) -> str | None:
        """Which of the arrays with one entry a row holds the counts."""
        if self.count_column is not None:
            stated = self.count_column in names and not is_none(self.count_column)
            return str(self.count_column) if stated else None
        roles = {name: role_of(name) or role_of(name.partition("_")[0]) or "" for name in names}
        counts = [name for name in names if roles[name].endswith("count")]
        if len(counts) == 1:
            return counts[0]
        if unclear := [name for name in names if not roles[name].endswith("label")]:
            raise InputError(
                f"the array {unclear[0]!r} may hold counts. Set data.count_column={unclear[0]}, "
                "or data.count_column=none."
            )
        return None

    def _ordered(self, reading: Reading, default: str = "left") -> Reading:
        bits, said, names, from_strings = reading
        order = self.bit_order or default
        if order == "right":
            bits, names = Bits(np.ascontiguousarray(bits.rows[:, ::-1]), bits.counts), names[::-1]
        if order == "right" or from_strings:
            said = [*said, f"the {order}most bit as variable 0"]
        return Reading(bits, said, names)


def read_bits(path: str | Path, **settings: Any) -> Bits:
    """The bitstrings in a file. The settings are those of `BitsFile`."""
    return BitsFile(Path(path), **settings).load()


def _announced(path: Path, reading: Reading) -> Bits:
    bits = reading.bits
    shots = f" ({counted(bits.total, 'shot')})" if bits.total != len(bits.rows) else ""
    size = f"{counted(len(bits.rows), 'row')} of {counted(bits.n, 'bit')}{shots}"
    decisions = f", with {'; '.join(reading.said)}" if reading.said else ""
    logging.getLogger(__name__).info("Read %s as %s%s.", path.name, size, decisions)
    return bits
