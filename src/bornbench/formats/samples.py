"""What every file of draws or bitstrings is read into, and the keys that say how."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np

from bornbench.errors import InputError, require_between
from bornbench.formats.tables import MAX_COLUMNS

MAX_CELLS = 2**31
MAX_SHOTS = 2**53  # sums of counts stay exact as floats


@dataclass(frozen=True, kw_only=True)
class ReadingKeys:
    """How a file of bitstrings or of draws is read. None leaves it to the file.

    A column is given by its name, by its position from 1 (-1 is the last), or as "none".

    Args:
        count_column: The column, or the array of an .npz, with counts or probabilities.
        label_columns: Columns to leave out.
        header: Whether a table's first row is names.
        member: Which file of a .zip, array of an .npz, or circuit or register of a result.
        bit_order: The end of a row at which variable 0 is.
        width: The number of bits, which integers and packed arrays do not show.
        shots: The number of shots behind probabilities.
    """

    count_column: int | str | None = None
    label_columns: tuple[int | str, ...] | int | str | None = None
    header: bool | None = None
    member: int | str | None = None
    bit_order: Literal["left", "right"] | None = None
    width: int | None = None
    shots: int | None = None

    def __post_init__(self) -> None:
        if self.bit_order not in (None, "left", "right"):
            raise InputError(f"bit_order must be left or right, not {self.bit_order!r}.")
        if self.width is not None:
            require_between(1, MAX_COLUMNS, width=self.width)
        if self.shots is not None:
            require_between(1, MAX_SHOTS, shots=self.shots)

    def sample_keys(self, group: str, **known: Any) -> "SampleKeys":
        """What the readers take: these keys, their config group and what is `known` of a model."""
        own = {each.name: getattr(self, each.name) for each in fields(ReadingKeys)}
        return SampleKeys(group, **own, **known)


@dataclass(frozen=True)
class SampleKeys(ReadingKeys):
    """The user's keys, under the config group `group`, and what is known of the model."""

    group: str = "data"
    n: int | None = None
    largest: int = 1  # the largest number that may be a state
    labels: frozenset[str] = frozenset()  # in lower case, as are the states' names
    state_names: frozenset[str] = frozenset()

    def key(self, name: str) -> str:
        """As the user would type it, such as `data.header`."""
        return f"{self.group}.{name}" if self.group else name


@dataclass(frozen=True, eq=False)
class SampleTable:
    """`values[row, column]` are whole numbers, as the file has them."""

    values: np.ndarray
    counts: np.ndarray | None = None  # or probabilities, until `with_shots`
    labels: tuple[str, ...] | None = None
    words: Mapping[int, list[str]] = field(default_factory=dict)  # that a column's values index
    chains: np.ndarray | None = None  # each row's
    order: str = "left"  # the end of a row, as written, at which variable 0 is
    indices: bool = False  # the values are positions of states, never their names
    independent: bool = False
    distribution: bool = False  # the counts were made from probabilities
    seconds: float | None = None
    setup_seconds: float | None = None
    notes: tuple[str, ...] = ()  # how it was read, as clauses

    def noting(self, *notes: str) -> "SampleTable":
        """The same, with these notes too."""
        return replace(self, notes=(*self.notes, *notes))

    def oriented(self, bit_order: str | None = None) -> "SampleTable":
        """With variable 0 in the first column."""
        if (bit_order or self.order) == "left":
            return replace(self, order="left")
        last = self.values.shape[1] - 1
        return replace(
            self,
            values=self.values[:, ::-1],
            labels=self.labels and self.labels[::-1],
            words={last - column: words for column, words in self.words.items()},
            order="right",
        ).noting("the rightmost bit as variable 0")

    def with_shots(self, keys: SampleKeys) -> "SampleTable":
        """With whole counts above 0. Probabilities are shared out among the shots."""
        if self.counts is None:
            return self
        table, weights = self, self.counts.astype(float)
        total, whole = weights.sum(), ((weights >= 0) & (weights == np.floor(weights))).all()
        scaled = keys.shots and not whole and abs(total / keys.shots - 1) < 0.01
        if scaled or (abs(total - 1) < 0.01 and (keys.shots or not whole)):
            if not keys.shots:
                raise InputError(
                    f"it holds probabilities. Set {keys.key('shots')} to the shots behind them."
                )
            note = f"probabilities rounded to {keys.shots:,} shots"
            if negative := -weights[weights < 0].sum() / total:
                note += f", from the distribution nearest to them ({negative:.3g} was below 0)"
            shares = _nearest_distribution(weights / total)
            weights = np.diff(np.rint(shares.cumsum() * keys.shots), prepend=0)
            table = replace(self, distribution=True).noting(note)
        elif not whole or not 0 < total < MAX_SHOTS:
            raise InputError(
                f"its weights, which sum to {total:g}, are neither counts (whole numbers from 0) "
                "nor probabilities (which sum to 1). Correct them."
            )
        seen = slice(None) if weights.all() else weights > 0
        chains = None if self.chains is None else self.chains[seen]
        counts = weights[seen].astype(np.int64)
        return replace(table, values=self.values[seen], counts=counts, chains=chains)


def require_size(rows: int, n: int) -> None:
    """Refuse more bits than fit, before they are allocated."""
    if rows * n > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {n:,} bits are over the limit of {MAX_CELLS:,} bits in all. "
            "Use fewer rows."
        )


def bits_of_strings(strings: Iterable[str]) -> np.ndarray:
    """A row of bits for each string, as written. Spaces between registers are dropped."""
    plain = [each.replace(" ", "") for each in strings]
    lengths = np.fromiter(map(len, plain), np.int64)
    n = int(np.median(lengths))
    if (wrong := (lengths != n) | (lengths == 0)).any():
        cause = "is empty, or not as long as the others. Write every bit, with the leading zeros."
    else:
        digits = np.frombuffer("".join(plain).encode("ascii", "replace"), np.uint8).reshape(-1, n)
        digits = digits - np.uint8(ord("0"))
        if not (wrong := digits.max(axis=1) > 1).any():
            return digits
        cause = "is not made of 0 and 1. Correct or remove it."
    raise InputError(f"row {wrong.argmax() + 1}: {plain[wrong.argmax()][:40]!r} {cause}")


def bits_of_integers(outcomes: list[int], width: int | None, keys: SampleKeys) -> SampleTable:
    """Outcomes as numbers, whose lowest bit is variable 0."""
    if not width:
        raise InputError(
            f"its outcomes ({str(outcomes[:3])[1:-1][:60]}, ...) are numbers, which do not show "
            f"how many bits there are. Set {keys.key('width')}={keys.n or 'BITS'}."
        )
    require_between(1, MAX_COLUMNS, width=width)
    require_size(len(outcomes), width)
    if min(outcomes) < 0 or max(outcomes).bit_length() > width:
        raise InputError(f"its outcomes do not fit in {width} bits. Check {keys.key('width')}.")
    size = -(-width // 8)
    packed = np.frombuffer(b"".join(each.to_bytes(size) for each in outcomes), np.uint8)
    return bits_of_bytes(packed.reshape(-1, size), width).noting("outcomes as numbers")


def refuse_unpadded(outcomes: Iterable[int]) -> None:
    """A spreadsheet, or `bin`, drops a bitstring's leading zeros, and 0011 then reads as eleven."""
    texts = sorted(map(str, set(outcomes) - {0, 1}))
    if len(texts) > 1 and not any(each.strip("01") for each in texts):
        raise InputError(
            f"its outcomes ({', '.join(texts[:3]):.60}, ...) may be bitstrings that lost their "
            "leading zeros. Write each as a bitstring, with every bit."
        )


def bits_of_bytes(packed: np.ndarray, width: int) -> SampleTable:
    """From `packed[shot, byte]`, as in Qiskit's `BitArray.array`."""
    require_size(len(packed), width)
    values = np.unpackbits(packed, axis=1)[:, -width:]
    return SampleTable(values, order="right", indices=True)


def _nearest_distribution(quasi: np.ndarray) -> np.ndarray:
    """In Euclidean distance (Smolin, Gambetta and Smith, PRL 108, 070502)."""
    shifts = (np.sort(quasi)[::-1].cumsum() - 1) / np.arange(1, len(quasi) + 1)
    nearest: np.ndarray = (quasi - shifts.max()).clip(0)
    return nearest
