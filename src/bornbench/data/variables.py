"""Which of a model's variables each column of a file of draws holds."""

import re
from collections.abc import Sequence
from statistics import mode

import numpy as np

from bornbench.errors import InputError
from bornbench.mrf.model import MRF

_NUMBERED = re.compile(r"(\D*)(\d{1,9})(?:\]|\.0*)?")


def idle_variables(model: MRF) -> np.ndarray:
    """A mask of those that no factor depends on, such as numbers that an edge list skips."""
    idle = np.ones(model.n, bool)
    if model.n_factors:
        starts, tables = model.table_offsets[:-1], model.log_tables
        varies = np.maximum.reduceat(tables, starts) > np.minimum.reduceat(tables, starts)
        idle[model.scopes[np.repeat(varies, np.diff(model.scope_offsets))]] = False
    return idle


def by_position(model: MRF, width: int) -> np.ndarray | None:
    """All variables in order, or all but the observed ones, the idle ones, or both."""
    free, used = model.fixed_states < 0, ~idle_variables(model)
    unobserved = np.ones(model.n, bool)
    unobserved[list(model.evidence)] = False
    masks = np.ones(model.n, bool), unobserved, free, used, free & used
    fitting = [np.flatnonzero(mask) for mask in masks if mask.sum() == width]
    if any((other != fitting[0]).any() for other in fitting):
        raise InputError(
            f"its {width:,} columns could leave out either the observed variables or the unused "
            "ones. Name each column by its variable's number."
        )
    return fitting[0] if fitting else None


def by_name(model: MRF, names: Sequence[str]) -> np.ndarray | None:
    """From names such as 7, x7 or s[7], counted from 0 or from 1. None if they are not such."""
    found = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    if not found:
        return None
    stem = mode(match[1].casefold() for match in found)
    found = [match for match in found if match[1].casefold() == stem]
    labels = np.array([int(match[2]) for match in found])
    if len(found) < len(names):
        if (np.diff(labels) > 0).all():
            return None
        odd = min(set(names) - {match[0] for match in found})
        raise InputError(
            f"the column {odd[:30]!r} is not numbered like the others, which are out of order. "
            "Number it, list it in sampler.label_columns, or set sampler.bit_order=left."
        )
    if len(set(labels.tolist())) < len(labels):
        raise InputError("two of its columns name the same variable. Remove one.")
    needed = np.flatnonzero((model.fixed_states < 0) & ~idle_variables(model))
    fitting = [
        variables
        for variables in (labels, labels - 1)
        if 0 <= variables.min() <= variables.max() < model.n and np.isin(needed, variables).all()
    ]
    if len(fitting) == 1:
        return fitting[0]
    if not fitting and labels[0] < 2 and (np.diff(labels) == 1).all():
        return None  # they only number the columns
    if fitting:
        cause = "could count from 0 or from 1"
    else:
        span = f"{len(labels):,} numbers from {labels.min():,} to {labels.max():,}"
        cause = f"are {span}, which do not match the model's {model.n:,} variables"
    raise InputError(
        f"its columns' names {cause}. Check the model, or set sampler.bit_order=left to take the "
        "columns in the order written."
    )


def wrong_width(model: MRF, width: int) -> InputError:
    free = len(model.free_variables)
    advice = "Check that the draws are of this model"
    if width > model.n:
        advice += ", and name other columns in sampler.label_columns or sampler.count_column"
    return InputError(
        f"it has {width:,} values a row, but the model has {model.n:,} variables"
        f"{f', {free:,} of them free' * (free < model.n)}. {advice}."
    )
