"""A file of draws made elsewhere, laid out as states of their model."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from bornbench.data import row_order, variables
from bornbench.data.bits import MAX_CELLS
from bornbench.data.columns import Reading
from bornbench.data.setting_names import keys_under
from bornbench.data.state_files import StatesFile
from bornbench.errors import InputError, counted, require_at_least
from bornbench.mrf.model import MRF

MAX_DRAWS = 2**26
_PROBES, _BATCHES = 4096, 32
# Another reading must raise the mean log weight by this many standard errors, and nats.
_DECISIVE_ERRORS, _DECISIVE_GAIN = 6, 0.02


class FileDraws(NamedTuple):
    """`states[chain, draw, variable]` of `model`, in which unused variables may be held at 0."""

    model: MRF
    states: np.ndarray
    ordered: bool
    misreading: str | None  # says which other reading fits decisively better
    notes: list[str]


class _Layout(NamedTuple):
    """Column k holds `variables[k]`, with `first` for state 0, or the other way up if `flip`."""

    variables: np.ndarray
    flip: bool
    first: int

    def states(self, model: MRF, rows: np.ndarray) -> np.ndarray:
        values = 1 - (rows - self.first) if self.flip else rows - self.first
        if np.array_equal(self.variables, np.arange(model.n)):
            return values.astype(model.state_dtype, copy=False)
        columns = np.zeros(model.n, np.int64)
        columns[self.variables] = np.arange(len(self.variables))
        states = values.astype(model.state_dtype, copy=False).take(columns, axis=1)
        absent = np.setdiff1d(np.arange(model.n), self.variables)
        states[:, absent] = model.fixed_states[absent]
        return states

    def misfits(self, model: MRF, rows: np.ndarray) -> np.ndarray:
        return (rows < self.first) | (rows >= model.cardinalities[self.variables] + self.first)


@dataclass(frozen=True)
class DrawsReader:
    """The keys after `burn_in` are those of `BitsFile`. None means "infer it".

    `flip` swaps 0 and 1. `first_state` is the number written for state 0. `stacked_chains` is how
    many chains of equal length follow one another. `burn_in` draws are dropped from each chain.
    """

    path: Path
    flip: bool = False
    first_state: int = 0
    ordered: bool | None = None
    stacked_chains: int = 1
    burn_in: int = 0
    bit_order: Literal["left", "right"] | None = None
    count_column: int | str | None = None
    label_columns: tuple[int | str, ...] | int | str | None = None
    header: bool | None = None
    member: str | None = None
    width: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path).expanduser())
        if not self.path.is_file():
            raise InputError(f"There is no file {self.path.absolute()}. Check sampler.path.")
        if self.first_state not in (0, 1):
            raise InputError(f"first_state must be 0 or 1, not {self.first_state}.")
        require_at_least(1, stacked_chains=self.stacked_chains)
        require_at_least(0, burn_in=self.burn_in)

    def input_files(self) -> list[Path]:
        return [self.path]

    def read(self, model: MRF) -> FileDraws:
        if self.flip and model.cardinalities.max() > 2:
            raise InputError("sampler.flip swaps 0 and 1, so it needs a binary model.")
        file = StatesFile(
            self.path,
            None,
            self.count_column,
            self.label_columns,
            self.header,
            self.member,
            self.bit_order,
            self.width,
            n=model.n,
            levels=max(2, int(model.cardinalities.max())) + self.first_state,
        )
        with keys_under("sampler"):
            reading = file.read()
        try:
            return self._laid_out(model, reading)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def _laid_out(self, model: MRF, reading: Reading) -> FileDraws:
        rows, counts, said = reading.bits.rows, reading.bits.counts, list(reading.said)
        if (total := reading.bits.total) > MAX_DRAWS or total * model.n > MAX_CELLS:
            raise InputError(
                f"{total:,} draws of {model.n:,} variables are over the limit of {MAX_DRAWS:,} "
                f"draws or {MAX_CELLS:,} values. Give fewer."
            )
        named = None if self.bit_order else variables.by_name(model, reading.names)
        placed = variables.by_position(model, rows.shape[1]) if named is None else named
        if placed is None:
            raise variables.wrong_width(model, rows.shape[1])
        if reading.names:
            said.append(f"columns matched by {'position' if named is None else 'name'}")
        if len(unused := np.setdiff1d(model.free_variables, placed)):
            model = model.given(dict.fromkeys(unused.tolist(), 0))
            said.append(f"{counted(len(unused), 'unused variable')} left out")
        layout = _Layout(placed, self.flip, self.first_state)
        self._require_states(model, rows, layout)

        seen = np.linspace(0, total - 1, min(total, _PROBES)).astype(np.int64)
        probes = rows[np.searchsorted(counts.cumsum(), seen, side="right")]
        weights = {
            keys: model.log_weight(other.states(model, probes))
            for keys, other in self._readings(model, layout, reading, named is not None).items()
            if not other.misfits(model, probes).any() and (not other.first or rows.min() > 0)
        }
        disorder = self._disorder(reading, probes, list(weights.values()))
        states = layout.states(model, rows)
        states = np.repeat(states, counts, axis=0) if total > len(rows) else states
        states = states[None] if disorder else self._chains(states, reading)

        size = counted(states.shape[1], "draw")
        size = size if disorder else f"{counted(len(states), 'chain')} of {size}"
        if self.burn_in and not disorder:
            said.append(f"the first {self.burn_in:,} of each chain dropped")
        notes = [f"Read {self.path.name} as {size}{', with ' * bool(said)}{'; '.join(said)}."]
        if disorder:
            notes.append(
                f"No mixing can be measured, since {disorder}. The draws are judged as independent."
            )
        return FileDraws(model, states, not disorder, _misreading(weights, not disorder), notes)

    def _require_states(self, model: MRF, rows: np.ndarray, layout: _Layout) -> None:
        if layout.misfits(model, np.array([rows.min(axis=0), rows.max(axis=0)])).any():
            row, column = divmod(int(layout.misfits(model, rows).argmax()), rows.shape[1])
            variable, first = layout.variables[column], self.first_state
            advice = "Check the order of the columns"
            if rows.min() == 1 - first:
                advice = f"If states count from {1 - first}, set sampler.first_state={1 - first}"
            raise InputError(
                f"row {row + 1} gives variable {variable} the state {rows[row, column]}, but its "
                f"states are {first} to {model.cardinalities[variable] - 1 + first}. {advice}."
            )

    def _readings(
        self, model: MRF, layout: _Layout, reading: Reading, by_name: bool
    ) -> dict[str, _Layout]:
        """The file as it was read, and as it would be with other keys."""
        orders = {"": layout.variables}
        plain = variables.by_position(model, len(layout.variables)) if by_name else layout.variables
        if plain is not None:
            other = "left" if reading.order == "right" else "right"
            orders[f"sampler.bit_order={other}"] = plain[::-1]
            if by_name:
                orders["sampler.bit_order=left"] = plain
        values = {"": layout}
        if model.cardinalities.max() == 2:
            values[f"sampler.flip={str(not self.flip).lower()}"] = layout._replace(
                flip=not self.flip
            )
        elif not self.first_state:
            values["sampler.first_state=1"] = layout._replace(first=1)
        return {
            f"{order} {value}".strip(): each._replace(variables=placed)
            for value, each in values.items()
            for order, placed in orders.items()
        }

    def _disorder(
        self, reading: Reading, probes: np.ndarray, weights: list[np.ndarray]
    ) -> str | None:
        """Why the rows are not in the order drawn, if they are not."""
        if self.ordered is not None:
            return None if self.ordered else "sampler.ordered is false"
        if reading.counted:
            return "counts have no order"
        if any(map(row_order.is_monotone, weights)):
            return "the rows are sorted by energy"
        if row_order.is_sorted(probes):
            return "the rows are sorted"
        return "equal rows are grouped" if row_order.is_grouped(reading.bits.rows) else None

    def _chains(self, states: np.ndarray, reading: Reading) -> np.ndarray:
        chains = self.stacked_chains
        if reading.chains is not None:
            if len(reading.chains) != len(reading.bits.rows):
                raise InputError("a chain has a row with a count of 0. Remove it.")
            owners = np.repeat(reading.chains, reading.bits.counts)
            lengths = np.unique(owners, return_counts=True)[1]
            if lengths.min() < lengths.max():
                raise InputError(
                    f"its chains have from {lengths.min():,} to {lengths.max():,} draws. Cut them "
                    "to one length, or set sampler.ordered=false to pool them."
                )
            chains, states = len(lengths), states.take(np.argsort(owners, kind="stable"), axis=0)
        if len(states) % chains:
            raise InputError(
                f"{len(states):,} draws are not {chains} equal chains. "
                "Check sampler.stacked_chains."
            )
        if self.burn_in >= (length := len(states) // chains):
            raise InputError(f"a chain has only {length:,} draws. Lower sampler.burn_in.")
        return states.reshape(chains, length, -1)[:, self.burn_in :]


def _misreading(weights: dict[str, np.ndarray], ordered: bool) -> str | None:
    """Draws from P, at any positive beta, never gain on average from relabelled states."""
    table = np.array(list(weights.values()))
    possible = np.isfinite(table)
    if not possible.any():
        return None
    table = np.where(possible, table, table[possible].min() - 10)
    best = int(table.mean(axis=1).round(9).argmax())
    gains = table[best] - table[0]
    batches = np.array_split(gains, min(len(gains), _BATCHES if ordered else len(gains)))
    error = np.std([batch.mean() for batch in batches]) / math.sqrt(len(batches))
    if len(gains) < 10 or gains.mean() < max(_DECISIVE_ERRORS * error, _DECISIVE_GAIN):
        return None
    if possible[[0, best]].all():
        figures = (
            f"the mean log weight rises from {table[0].mean():.4g} to {table[best].mean():.4g}"
        )
    else:
        before, after = 1 - possible[[0, best]].mean(axis=1)
        figures = f"the share of impossible draws goes from {before:.1%} to {after:.1%}"
    return f"The file may be misread. It fits far better with {list(weights)[best]}: {figures}."
