"""A matrix product state over a model's variables, and its file and quimb forms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike

from bornbench.circuits.mps.draws import draw_canonical, log_probabilities
from bornbench.errors import InputError

if TYPE_CHECKING:
    from quimb.tensor import MatrixProductState


class _IndexNames(str):
    """A pattern that names a site's index after its variable, while quimb counts sites in order."""

    order: list[int]

    def format(self, site: int) -> str:  # type: ignore[override]
        return super().format(self.order[site])


@dataclass(frozen=True, eq=False)
class Mps:
    """A matrix product state, whose squared amplitudes are a distribution, q.

    States always have variable i in column i.

    Args:
        tensors: One for each site, of shape (left, 2, right), real and right-canonical.
        order: Site k is variable `order[k]`.
    """

    tensors: list[np.ndarray]
    order: np.ndarray

    @property
    def n(self) -> int:
        return len(self.tensors)

    @property
    def bond(self) -> int:
        return max(map(len, self.tensors))

    @property
    def n_params(self) -> int:
        """The numbers stored in the tensors."""
        return sum(tensor.size for tensor in self.tensors)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.sample_with_logs(count, rng)[0]

    def sample_with_logs(
        self, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Independent draws of shape (count, n), and ln q of each."""
        bits, logs = draw_canonical(self.tensors, count, rng)
        return bits.take(np.argsort(self.order), axis=1), logs

    def log_probability(self, states: ArrayLike) -> np.ndarray:
        """ln q of each state; the last axis runs over the variables."""
        values = np.asarray(states)
        if values.shape[-1:] != (self.n,) or ((values != 0) & (values != 1)).any():
            raise InputError(f"A state needs {self.n} values, each 0 or 1.")
        bits = values.reshape(-1, self.n).take(self.order, axis=1)
        return log_probabilities(self.tensors, bits).reshape(values.shape[:-1])

    def marginals(self) -> np.ndarray:
        """q(x_i = s) at [i, s], by contraction."""
        found, gram = np.empty((self.n, 2)), np.ones((1, 1))
        for variable, tensor in zip(self.order, self.tensors, strict=True):
            by_state = tensor.transpose(1, 2, 0) @ gram @ tensor.transpose(1, 0, 2)
            found[variable], gram = by_state.trace(axis1=1, axis2=2), by_state.sum(axis=0)
        return found.clip(0, 1)

    def to_quimb(self) -> MatrixProductState:
        """Site k has the tag `I{k}`, and the physical index `x{i}` of its variable i."""
        from quimb.tensor import MatrixProductState

        arrays = [tensor.copy() for tensor in self.tensors]
        arrays[0] = arrays[0][0]
        arrays[-1] = arrays[-1][..., 0]
        names = _IndexNames("x{}")
        names.order = self.order.tolist()
        return MatrixProductState(arrays, shape="lpr", site_ind_id=names)

    def to_arrays(self) -> Mapping[str, np.ndarray]:
        """What `load_mps` reads from an .npz file."""
        return {
            "order": self.order,
            "bonds": np.array([*map(len, self.tensors), 1]),
            "entries": np.concatenate([tensor.ravel() for tensor in self.tensors]),
        }


def load_mps(path: str | Path) -> Mps:
    """Read a saved state.

    Args:
        path: A run's mps.npz.

    Returns:
        The MPS.
    """
    try:
        with np.load(path) as stored:
            order, bonds, entries = stored["order"], stored["bonds"], stored["entries"]
        pieces = np.split(entries, np.cumsum(2 * bonds[:-1] * bonds[1:])[:-1])
        shapes = zip(pieces, bonds[:-1], bonds[1:], strict=True)
        return Mps([piece.reshape(left, 2, right) for piece, left, right in shapes], order)
    except (KeyError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(f"{path} is not an MPS. Pass the mps.npz of a run.") from error
