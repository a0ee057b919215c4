"""The bit reader, widened to what a file of draws may also hold: chains, and states above 1."""

import re
import zipfile
from dataclasses import dataclass, replace

import numpy as np

from bornbench.data.bits import Bits, require_size
from bornbench.data.columns import Reading, read_columns
from bornbench.data.files import BitsFile
from bornbench.data.saved_draws import load_draws
from bornbench.data.table import Table
from bornbench.errors import InputError
from bornbench.formats import containers
from bornbench.kernels.cells import BIT, TEXT

_CHAIN = re.compile(r"\.?chain(_?id)?|walker", re.IGNORECASE)
_BOOKKEEPING = re.compile(
    r"\.?(draw|iter|iteration|sweep)|lp|\w+__|log_?(p|prob|weight)", re.IGNORECASE
)


@dataclass(frozen=True)
class StatesFile(BitsFile):
    """For a model of `n` variables, whose states are written as numbers below `levels`.

    Past two levels, the rows of the `Bits` that it reads are states, not bits.
    """

    n: int = 1
    levels: int = 2

    def read(self) -> Reading:
        reading = self._read(self.path)
        if reading.width_guessed:
            return replace(self, width=self.n)._read(self.path)
        return reading

    def _table(self, content: bytes, header: bool | None) -> tuple[Table, list[str]]:
        table, skipped = super()._table(content, header)
        if header is not None or self.levels == 2:
            return table, skipped
        # A header is told from bits, which a row such as 2,3,4 also is.
        are_states = all(name.isdecimal() and int(name) < self.levels for name in table.names)
        if table.names and are_states and table.names != tuple(map(str, range(self.n))):
            return super()._table(content, False)
        if not table.names and (table.kinds[0] == TEXT).all():
            return super()._table(content, True)
        return table, skipped

    def _from_table(self, table: Table) -> Reading:
        chain = [c for c, name in enumerate(table.names) if _CHAIN.fullmatch(name)][:1]
        others = [c for c, name in enumerate(table.names) if _BOOKKEEPING.fullmatch(name)]
        count = self.count_column
        is_bare = not table.names and not (table.holds & ~np.uint8(BIT)).any()
        if count is None and is_bare and len(table.holds) == self.n:
            count = "none"  # a column of ones is then a variable that never moves
        reading = read_columns(
            table, count, self.label_columns, ignored=chain + others, any_states=self.levels > 2
        )
        for column in chain:
            if np.isnan(numbers := table.numbers(column)).any():
                raise table.error(int(np.isnan(numbers).argmax()), column, "is no chain's number.")
            reading = reading._replace(chains=numbers)
        return self._ordered(reading)

    def _from_array(self, array: np.ndarray) -> Reading:
        if array.ndim != 3 or not array.size:
            return super()._from_array(array)
        rows = array.reshape(-1, array.shape[2])
        if self.levels == 2:
            reading = self._ordered(Reading(Bits.of(rows), []))
        elif rows.dtype.kind in "iu" and rows.min() >= 0:
            reading = self._ordered(Reading(Bits.counted(rows), []))
        else:
            reading = self._from_table(Table.of_array(rows))
        return reading._replace(chains=np.repeat(np.arange(len(array)), array.shape[1]))

    def _from_archive(self, archive: zipfile.ZipFile) -> Reading:
        files = containers.archived_files(archive)
        if files.keys() != {"packed_states", "n"}:
            return super()._from_archive(archive)
        packed, n = (
            containers.read_array(containers.read_member(archive, files[name]))
            for name in ("packed_states", "n")
        )
        if packed.ndim != 4 or packed.dtype != np.uint8 or n.shape or n.dtype.kind not in "iu":
            raise InputError("it is not a run's draws.npz, though its arrays are named so.")
        require_size(packed.shape[1] * packed.shape[2], int(n))
        return self._from_array(load_draws(self.path))
