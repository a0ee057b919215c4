"""Every state of a small model. In a state's index, variable 0 varies fastest."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bornbench.categorical import bits_of
from bornbench.errors import InputError
from bornbench.kernels.tables import enumerate_log_weights
from bornbench.mrf.model import MRF, ZERO_PARTITION

MAX_STATES = 2**26


def is_enumerable(model: MRF) -> bool:
    """Whether the model has few enough states to list."""
    return model.log2_states <= math.log2(MAX_STATES) + 1e-9


def log_weights(model: MRF) -> np.ndarray:
    """log P + ln Z of every state."""
    return _log_weights_and_peak(model)[0]


def probabilities(model: MRF) -> np.ndarray:
    """P of every state, by its index."""
    table, peak = _log_weights_and_peak(model)
    table -= peak
    np.exp(table, out=table)
    table *= 1 / table.sum()
    return table


def state_indices(model: MRF, states: ArrayLike) -> np.ndarray:
    """The index of each state; the last axis of `states` runs over the variables."""
    return np.einsum("...i,i->...", np.asarray(states), _strides(model), dtype=np.int64)


def states_at(model: MRF, indices: ArrayLike) -> np.ndarray:
    """The state with each index, along a new last axis."""
    if model.is_binary and model.n < 63:
        return bits_of(indices, model.n)
    column = np.asarray(indices, dtype=np.int64)[..., None]
    return (column // _strides(model) % model.cardinalities).astype(model.state_dtype)


class FreeStates:
    """Numbers a model's states by its free variables alone, which `restricted` is the model of."""

    def __init__(self, model: MRF) -> None:
        self._model = model
        self.restricted = model.restricted_to_free()

    def indices(self, states: np.ndarray) -> np.ndarray:
        """The index of each state of the whole model, or -1 if it contradicts the evidence."""
        fixed, free = self._model.fixed_states, self._model.free_variables
        if self.restricted is self._model:
            return state_indices(self._model, states)
        indices = state_indices(self.restricted, states[..., free]) if len(free) else 0
        return np.where(((states == fixed) | (fixed < 0)).all(axis=-1), indices, -1)

    def at(self, indices: np.ndarray) -> np.ndarray:
        """The state of the whole model with each index."""
        return self._model.with_fixed(states_at(self.restricted, indices))


def _strides(model: MRF) -> np.ndarray:
    if model.log2_states >= 63:
        raise InputError(f"2^{model.log2_states:.4g} states are too many to number in 64 bits.")
    return np.cumprod(model.cardinalities) // model.cardinalities


def _log_weights_and_peak(model: MRF) -> tuple[np.ndarray, float]:
    if not is_enumerable(model):
        raise InputError(
            f"The model has 2^{model.log2_states:.6g} states, and enumeration stops at "
            f"2^{math.log2(MAX_STATES):.0f}. Use a smaller model, or a method that works from "
            "the factors, such as sampler=junction_tree."
        )
    table = enumerate_log_weights(model.terms, model.cardinalities)
    if (peak := table.max()) == -np.inf:
        raise InputError(ZERO_PARTITION)
    return table, peak
