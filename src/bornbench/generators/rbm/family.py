"""An RBM under latent adaptation, with no Markov chain. Importing this module imports torch."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from bornbench.categorical import bits_of
from bornbench.data.bits import Bits
from bornbench.fields.codec import Codec
from bornbench.generators.rbm.machine import Machine
from bornbench.kernels.softplus_sums import GROUP, MAX_FIELD, products
from bornbench.optimizers import Objective

_CHUNK = 2**20  # numbers in the largest array of one batch of cells
_TERMS_PER_CELL = 4
_FINER_BIT = 0.65


class RbmFamily:
    """Each step draws `batch` cells, and takes the exact likelihood of a point given that it lies
    in one of them. With every cell in the batch, that is the likelihood itself."""

    def __init__(
        self,
        codec: Codec,
        hidden: int,
        device: str = "cpu",
        batch: int = 2,
        rng: np.random.Generator | None = None,
    ) -> None:
        self._device, self._rng = device, np.random.default_rng(rng)
        self._codec, self._centres = codec, np.full(codec.n, 0.5)
        self._levels, self._cells = codec.n_levels, 2**codec.n // codec.n_levels
        self._batch = min(batch, self._cells)
        self._shape = codec.n + 1, hidden + 1

    def start(self, scale: float) -> np.ndarray:
        """Normal variates, which are smaller for the finer bits of x, y and the level."""
        codec = self._codec
        ranks = [np.arange(bits)[::-1] for bits in (codec.x_bits, codec.y_bits, codec.value_bits)]
        matrix = self._rng.normal(0, scale, self._shape)
        matrix[:-1] *= _FINER_BIT ** np.concatenate(ranks)[:, None]
        matrix[:, -1] = 0
        return matrix.T.ravel()[:-1]

    def matrix(self, latent: np.ndarray, core: np.ndarray) -> np.ndarray:
        """As a `Machine` takes them: a column for each hidden unit, then the visible biases."""
        return np.concatenate([latent, core, [0]]).reshape(self._shape[::-1]).T

    def core_objective(self, points: Bits, latent: np.ndarray) -> Objective:
        target = self._by_cell(points)

        def objective(core: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self._likelihood(self._machine(self.matrix(latent, core)), target)
            return loss, gradient.T.ravel()[len(latent) : -1]

        return objective

    def latent_objective(self, points: Bits, core: np.ndarray) -> Objective:
        target = self._by_cell(points)
        moving, fixed = self._split(core)

        def objective(latent: np.ndarray) -> tuple[float, np.ndarray]:
            machine = self._machine(self.matrix(latent, core)[:, moving])
            gradient = np.zeros(self._shape)
            loss, gradient[:, moving] = self._likelihood(machine, target, fixed)
            return loss, gradient.T.ravel()[: len(latent)]

        return objective

    def distributions(self, core: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        moving, fixed = self._split(core)

        def distribution(latent: np.ndarray) -> np.ndarray:
            logs = fixed + self._all_logs(self.matrix(latent, core)[:, moving])
            return torch.from_numpy(logs.T.ravel()).softmax(0).numpy()

        return distribution

    def _machine(self, matrix: np.ndarray) -> Machine:
        return Machine(np.ascontiguousarray(matrix), self._centres, self._device)

    def _by_cell(self, points: Bits) -> np.ndarray:
        return np.ascontiguousarray(points.histogram().reshape(self._levels, self._cells).T)

    def _split(self, core: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns that the latent reaches, and the other columns' share of each log-weight."""
        size = math.prod(self._shape) - 1 - len(core)
        moving = self.matrix(np.ones(size), 0 * core).sum(axis=0) > 0
        moving[-1] = True
        others = np.pad(self.matrix(np.zeros(size), core)[:, ~moving], [(0, 0), (0, 1)])
        return moving, self._all_logs(others)

    def _all_logs(self, matrix: np.ndarray) -> np.ndarray:
        machine, cells = self._machine(matrix), np.arange(self._cells)
        step = max(1, _CHUNK // max(machine.hidden, self._levels))
        return np.concatenate([self._logs(machine, cells[at : at + step]) for at in cells[::step]])

    def _logs(self, machine: Machine, cells: np.ndarray) -> np.ndarray:
        """The log-weights of these cells' states, (cells, levels)."""
        levels = self._cells * np.arange(self._levels)
        if self._device == "cpu":
            parameters = machine.parameters
            by_cell = (machine.layer(bits_of(cells, machine.n)) @ parameters).double()
            by_level = parameters.new_tensor(bits_of(levels, machine.n + 1)).mm(parameters).double()
            sizes = by_cell.abs().amax(dim=0) + by_level.abs().amax(dim=0)
            if (sizes[:-1] < MAX_FIELD).all():
                return _outer_logs(by_cell, by_level)
        states = cells[:, None] + levels
        return machine.log_weight(bits_of(states.ravel(), machine.n)).reshape(states.shape)

    def _likelihood(
        self, machine: Machine, target: np.ndarray, fixed: np.ndarray | None = None
    ) -> tuple[float, np.ndarray]:
        cells = self._rng.choice(self._cells, self._batch, replace=False)
        logs = self._logs(machine, cells) + (0 if fixed is None else fixed[cells])
        logs = torch.from_numpy(logs).ravel().log_softmax(0)
        wanted = target[cells].ravel() * (self._cells / self._batch)
        loss = wanted @ (np.log(self._cells / self._batch) - logs.numpy())

        # The gradient sums (model - data) x statistics over the states. A few terms stand for it,
        # evenly spaced from a random offset, which is unbiased and less noisy than free draws.
        excess = wanted.sum() * logs.exp_().numpy() - wanted
        running, terms = np.abs(excess).cumsum(), _TERMS_PER_CELL * self._batch
        share = running[-1] / terms
        drawn = running[:-1].searchsorted(share * (np.arange(terms) + self._rng.random()))
        at, level = np.divmod(drawn, self._levels)
        layer = machine.layer(bits_of(cells[at] + self._cells * level, machine.n))
        hidden = (layer @ machine.parameters).sigmoid_().sub_(machine.halves)
        hidden[:, -1] = 1
        signed = layer.T * layer.new_tensor(share * np.sign(excess[drawn]))
        return float(loss), (signed @ hidden).cpu().numpy()


def _outer_logs(rows: Tensor, columns: Tensor) -> np.ndarray:
    """What `Machine.log_weight` gives for the fields rows[r] + columns[c]."""
    down, across = (part[:, -1] - part[:, :-1].sum(dim=1) / 2 for part in (rows, columns))
    padding = 0, -(rows.shape[1] - 1) % GROUP
    rows, columns = (pad(part[:, :-1].exp(), padding) for part in (rows, columns))
    fractions = rows.new_ones(len(rows), len(columns))
    powers = torch.zeros_like(fractions, dtype=torch.int64)
    products(*(part.contiguous().numpy() for part in (rows, columns.T, fractions, powers)))
    return fractions.log_().add_(powers, alpha=np.log(2)).add_(down[:, None]).add_(across).numpy()
