"""A file of draws made elsewhere, laid out as states of their model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bornbench.data import row_order, variables
from bornbench.errors import InputError, counted, existing_file, require_at_least
from bornbench.formats.qiskit_results import read_bit_array, read_outcomes
from bornbench.formats.sample_files import read_samples
from bornbench.formats.sample_sets import read_sample_set
from bornbench.formats.samples import MAX_CELLS, ReadingKeys, SampleKeys, SampleTable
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
    table: SampleTable


class _Columns(NamedTuple):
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
class DrawsReader(ReadingKeys):
    """A file of draws, with its `ReadingKeys`. None leaves a key to the file.

    `flip` swaps 0 and 1. `first_state` is the number written for state 0. `stacked_chains` is how
    many chains of equal length follow one another. `burn_in` draws are dropped from each chain.
    """

    path: Path
    flip: bool = False
    first_state: int | None = None
    ordered: bool | None = None
    stacked_chains: int = 1
    burn_in: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", existing_file(self.path, "sampler.path"))
        if self.first_state not in (None, 0, 1):
            raise InputError(f"first_state must be 0 or 1, not {self.first_state}.")
        require_at_least(1, stacked_chains=self.stacked_chains)
        require_at_least(0, burn_in=self.burn_in)
        super().__post_init__()

    def input_files(self) -> list[Path]:
        return [self.path]

    def read(self, model: MRF) -> FileDraws:
        if self.flip and model.cardinalities.max() > 2:
            raise InputError("sampler.flip swaps 0 and 1, so it needs a binary model.")
        named = variables.named_states(model).values()
        names = [name.casefold() for each in named for name in each]
        numbers = [abs(int(name)) + 1 for name in names if name.lstrip("-").isdecimal()]
        keys = self.sample_keys(
            "sampler",
            n=model.n,
            largest=max(1, int(model.cardinalities.max()) - 1, *numbers) + (self.first_state or 0),
            labels=frozenset(str(label).casefold() for label in model.labels or ()),
            state_names=frozenset(names),
        )
        table = read_samples(self.path, keys)
        if self.bit_order and table.labels:
            table = replace(table, labels=None).noting("labels ignored, since bit_order is set")
        try:
            return self._laid_out(model, table, keys)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def _laid_out(self, model: MRF, table: SampleTable, keys: SampleKeys) -> FileDraws:
        model, rows, layout, table = _matched(model, table, keys, self.flip, self.first_state)
        counts = np.ones(len(rows), np.int64) if table.counts is None else table.counts
        total, clauses = int(counts.sum()), list(table.notes)
        seen = np.linspace(0, total - 1, min(total, _PROBES)).astype(np.int64)
        probes = rows[np.searchsorted(counts.cumsum(), seen, side="right")]
        weights = {
            override: model.log_weight(other.states(model, probes))
            for override, other in self._readings(model, layout, table).items()
            if not other.misfits(model, probes).any() and (not other.first or rows.min() > 0)
        }
        disorder = self._disorder(table, probes, list(weights.values()))
        states = layout.states(model, rows)
        states = np.repeat(states, counts, axis=0) if total > len(rows) else states
        if not disorder and table.chains is not None:
            table = replace(table, chains=np.repeat(table.chains, counts))
        states = states[None] if disorder else self._chains(states, table.chains, clauses)

        size = counted(states.shape[1], "draw")
        size = size if disorder else f"{counted(len(states), 'chain')} of {size}"
        how = f", with {'; '.join(clauses)}" if clauses else ""
        notes = [f"Read {self.path.name} as {size}{how}."]
        if disorder:
            notes.append(
                f"No mixing can be measured, since {disorder}. The draws are judged as independent."
            )
        misreading = likely_misreading(weights, not disorder)
        return FileDraws(model, states, not disorder, misreading, notes, table)

    def _readings(self, model: MRF, layout: _Columns, table: SampleTable) -> dict[str, _Columns]:
        """The file as it was read, and as it would be with other keys."""
        orders = {"": layout.variables}
        if not table.labels and not table.words:
            other = "left" if table.order == "right" else "right"
            orders[f"sampler.bit_order={other}"] = layout.variables[::-1]
        values = {"": layout}
        if model.cardinalities.max() == 2:
            values[f"sampler.flip={str(not self.flip).lower()}"] = layout._replace(
                flip=not self.flip
            )
        elif not self.first_state and not table.words:
            values["sampler.first_state=1"] = layout._replace(first=1)
        return {
            f"{order} {value}".strip(): each._replace(variables=placed)
            for value, each in values.items()
            for order, placed in orders.items()
        }

    def _disorder(
        self, table: SampleTable, probes: np.ndarray, weights: list[np.ndarray]
    ) -> str | None:
        """Why the rows are not in the order drawn, if they are not."""
        if table.distribution:
            return "probabilities have no order"
        if self.ordered is not None:
            return None if self.ordered else "sampler.ordered is false"
        if table.counts is not None:
            return "counts have no order"
        if any(map(row_order.is_monotone, weights)):
            return "the rows are sorted by energy"
        if row_order.is_sorted(probes):
            return "the rows are sorted"
        return "equal rows are grouped" if row_order.is_grouped(table.values) else None

    def _chains(
        self, states: np.ndarray, owners: np.ndarray | None, notes: list[str]
    ) -> np.ndarray:
        if owners is not None:
            ends = np.unique(owners, return_counts=True)[1].cumsum()
            chains = np.split(states[np.argsort(owners, kind="stable")], ends[:-1])
        elif len(states) % self.stacked_chains:
            raise InputError(
                f"{len(states):,} draws are not {self.stacked_chains} equal chains. "
                "Check sampler.stacked_chains."
            )
        else:
            chains = np.split(states, self.stacked_chains)
        shortest, longest = min(map(len, chains)), max(map(len, chains))
        if (length := shortest - self.burn_in) < 1:
            raise InputError(f"a chain has only {shortest:,} draws. Lower sampler.burn_in.")
        if self.burn_in:
            notes.append(f"the first {self.burn_in:,} of each chain dropped")
        # As in split R-hat, the pieces of a long chain count as chains.
        kept = [chain[self.burn_in + (len(chain) - self.burn_in) % length :] for chain in chains]
        if shortest < longest:
            spare = len(states) - sum(map(len, kept)) - self.burn_in * len(chains)
            notes.append(
                f"{len(chains)} chains of {shortest:,} to {longest:,} draws cut into equal "
                f"pieces, which leaves out {counted(spare, 'early draw')}"
            )
        return np.concatenate(kept).reshape(-1, length, states.shape[1])


def draws_of_object(model: MRF, source: Any, shots: int | None) -> FileDraws | None:
    """From a dimod `SampleSet`, a Qiskit `BitArray`, or counts. None for anything else."""
    keys = SampleKeys("", width=model.n, shots=shots, n=model.n)
    if hasattr(source, "record") and hasattr(source, "variables"):
        table = read_sample_set(source)
    elif hasattr(source, "num_bits"):
        table = read_bit_array(source.array, source.num_bits)
    elif isinstance(source, Mapping):
        strings = all(isinstance(key, str) for key in source)
        table = read_outcomes(source, replace(keys, width=None) if strings else keys)
    else:
        return None
    model, rows, layout, table = _matched(model, table.with_shots(keys).oriented(), keys)
    states = layout.states(model, rows)
    states = states if table.counts is None else np.repeat(states, table.counts, axis=0)
    return FileDraws(model, states[None], table.counts is None, None, [], table)


def _matched(
    model: MRF, table: SampleTable, keys: SampleKeys, flip: bool = False, first: int | None = None
) -> tuple[MRF, np.ndarray, _Columns, SampleTable]:
    """The model without the variables left out, the rows as states, and where they belong."""
    total = len(table.values) if table.counts is None else int(table.counts.sum())
    if total > MAX_DRAWS or total * model.n > MAX_CELLS:
        raise InputError(
            f"{total:,} draws of {model.n:,} variables are over the limit of {MAX_DRAWS:,} "
            f"draws or {MAX_CELLS:,} values. Give fewer."
        )
    if table.labels:
        placed = variables.by_label(model, table.labels, keys)
        table = table.noting("columns matched by label")
    else:
        placed = variables.by_position(model, table.values.shape[1], keys)
        table = table.noting("columns in the model's order") if model.labels else table
    if len(unused := np.setdiff1d(model.free_variables, placed)):
        model = model.given(dict.fromkeys(unused.tolist(), 0))
        table = table.noting(f"{counted(len(unused), 'unused variable')} left out")
    rows = variables.state_positions(model, table, placed, first is None, keys)
    layout = _Columns(placed, flip, first := 0 if table.words else first or 0)
    if layout.misfits(model, np.array([rows.min(axis=0), rows.max(axis=0)])).any():
        row, column = divmod(int(layout.misfits(model, rows).argmax()), rows.shape[1])
        advice = "Check the order of the columns"
        if rows.min() == 1 - first:
            advice = f"If states count from {1 - first}, set sampler.first_state={1 - first}"
        raise InputError(
            f"row {row + 1} gives variable {model.name(placed[column])} the state "
            f"{rows[row, column]}, but its states are {first} to "
            f"{model.cardinalities[placed[column]] - 1 + first}. {advice}."
        )
    return model, rows, layout, table


def likely_misreading(weights: dict[str, np.ndarray], ordered: bool) -> str | None:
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
