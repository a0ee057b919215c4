"""Which of a model's variables and states the columns of a table of draws hold."""

import re
from collections.abc import Sequence

import numpy as np

from bornbench.errors import InputError
from bornbench.formats.samples import SampleKeys, SampleTable
from bornbench.mrf.model import MRF

_NUMBERED = re.compile(r"(\D+)(\d{1,9})\]?")


def named_states(model: MRF) -> dict[int, list[str]]:
    """The states' names, for the variables that have others than 0, 1, ... or a spin's."""
    texts = ((v, list(map(str, names))) for v, names in enumerate(model.state_names or ()))
    return {v: x for v, x in texts if x not in (["-1", "1"], list(map(str, range(len(x)))))}


def by_position(model: MRF, width: int, keys: SampleKeys) -> np.ndarray:
    """All variables in order, or all but the observed ones, the idle ones, or both."""
    free, used = model.fixed_states < 0, _used(model)
    unobserved = np.ones(model.n, bool)
    unobserved[list(model.evidence)] = False
    masks = np.ones(model.n, bool), unobserved, free, used, free & used
    fitting = [np.flatnonzero(mask) for mask in masks if mask.sum() == width]
    if not fitting:
        others = f", and name other columns in {keys.key('label_columns')} or count_column"
        raise InputError(
            f"it has {width:,} values a row, but the model has {model.n:,} variables"
            f"{'' if free.all() else f', {free.sum():,} of them free'}. Check that the draws are "
            f"of this model{others if width > model.n else ''}."
        )
    if any((other != fitting[0]).any() for other in fitting):
        raise InputError(
            f"its {width:,} columns could leave out either the observed variables or the unused "
            "ones. Name each column by its variable."
        )
    return fitting[0]


def by_label(model: MRF, labels: Sequence[str], keys: SampleKeys) -> np.ndarray:
    """The variable of each label. x7 and s[7] stand for the label 7."""
    ours = [model.name(v) for v in range(model.n)]
    needed = np.flatnonzero((model.fixed_states < 0) & _used(model))

    def matched(names: Sequence[str]) -> np.ndarray:
        for spelling in str, _plain:
            known = {spelling(name): v for v, name in enumerate(ours)}
            if len(known) == model.n and all(spelling(name) in known for name in names):
                return np.array([known[spelling(name)] for name in names])
        return np.array([], int)

    readings = [matched(labels)]
    numbered = [match for label in labels if (match := _NUMBERED.fullmatch(label.casefold()))]
    if not len(readings[0]) and len(numbered) == len(labels) and len({x[1] for x in numbered}) == 1:
        starts = (0,) if model.labels else (0, 1)  # a model with no labels may count from 1
        readings = [matched([str(int(x[2]) - start) for x in numbered]) for start in starts]
    fitting = [x for x in readings if len(set(x)) == len(labels) and np.isin(needed, x).all()]
    if len(fitting) == 1:
        return fitting[0]
    theirs, known = set(map(_plain, labels)), set(map(_plain, ours))
    strangers = [label for label in labels if _plain(label) not in known]
    missing = [ours[v] for v in needed if _plain(ours[v]) not in theirs]
    causes = [f"the model has no {_some(strangers)}"] if strangers else []
    causes += [f"the draws have no {_some(missing)}"] if missing else []
    causes = ["they could count from 0 or from 1"] if fitting else causes
    override = f" To take the columns in the order written, set {keys.key('bit_order')}=left."
    raise InputError(
        f"the labels do not match the model's: {'; '.join(causes) or 'one appears twice'}. Check "
        f"that the draws are of this model.{override if keys.group else ''}"
    )


def state_positions(
    model: MRF, table: SampleTable, variables: np.ndarray, by_name: bool, keys: SampleKeys
) -> np.ndarray:
    """The table's values, with spins and the names of states turned into positions."""
    named, values = named_states(model), table.values
    by_name = by_name and not table.indices
    worded = {
        column: named.get(variable, [])
        for column, variable in enumerate(variables.tolist())
        if column in table.words
        or (by_name and any(x.lstrip("-").isdecimal() for x in named.get(variable, ())))
    }
    spins = model.cardinalities[variables] <= 2
    spins[list(worded)] = False
    if values.min() < 0 and (numbers := values[:, spins]).min(initial=0) < 0 and numbers.all():
        values = np.where((values == -1) & spins, 0, values)
    values = values.astype(np.int32) if worded else values
    for column, names in worded.items():
        seen, rows = np.unique(table.values[:, column], return_inverse=True)
        texts = [table.words[column][k] if column in table.words else str(k) for k in seen]
        known = {x.casefold(): k for k, x in enumerate(names)} | {x: k for k, x in enumerate(names)}
        states = [known.get(text, known.get(text.casefold(), -1)) for text in texts]
        if -1 in states:
            advice = f" If its numbers count the states from 0, set {keys.key('first_state')}=0."
            raise InputError(
                f"variable {model.name(variables[column])} has no state "
                f"{texts[states.index(-1)][:40]!r}, only {_some(names) or 'numbers'}."
                f"{'' if column in table.words else advice}"
            )
        values[:, column] = np.take(states, rows)
    return values


def _used(model: MRF) -> np.ndarray:
    """A mask of the variables that some factor depends on."""
    used = np.zeros(model.n, bool)
    if model.n_factors:
        starts, tables = model.table_offsets[:-1], model.log_tables
        varies = np.maximum.reduceat(tables, starts) > np.minimum.reduceat(tables, starts)
        used[model.scopes[np.repeat(varies, np.diff(model.scope_offsets))]] = True
    return used


def _plain(label: str) -> str:
    """Letter case, spaces and quotes are layout, and a spreadsheet may write 7 as 7.0."""
    return re.sub(r"[\s'\"]|(?<=\d)\.0$", "", label.casefold())


def _some(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:4]) + (", ..." if len(names) > 4 else "")
