"""A restricted Boltzmann machine's arithmetic. Importing this module imports torch.

Units are centred, and each layer ends in a constant 1: V = [v - centres, 1], H = [h - 1/2, 1].
A state's log-weight is V @ parameters @ H, so one matrix holds the couplings and both biases.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from bornbench.errors import InputError
from bornbench.kernels.random import BATCH, fill_logistic, seed_streams

MAX_CELLS = 2**27
_CHUNK_CELLS = 2**17
_LEAST_ROWS = 2**12  # that enumeration holds at once
_LOW_BITS = 8
_START_FIELD = 0.1


class Noise:
    """Standard logistic variates. A unit is on when its field plus one of them is above 0."""

    def __init__(self, device: torch.device, rng: np.random.Generator) -> None:
        self._device = device
        self._ready: dict[tuple[int, int], list[Tensor]] = {}
        if device.type == "cpu":
            self._streams = seed_streams(rng)
        else:
            self._generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))

    def __call__(self, rows: int, columns: int) -> Tensor:
        """Noise for a layer. Its last column is infinite, which keeps the constant unit on."""
        ready = self._ready.setdefault((rows, columns), [])
        if not ready:  # made in bulk, since for a small layer the calls cost more than the work
            block = self._variates(max(1, _CHUNK_CELLS // (rows * columns)), rows, columns)
            block[..., -1] = math.inf
            ready += block.unbind()
        return ready.pop()

    def _variates(self, *shape: int) -> Tensor:
        if self._device.type != "cpu":
            return torch.rand(shape, generator=self._generator, device=self._device).logit_()
        values = np.empty(-(-math.prod(shape) // BATCH) * BATCH, np.float32)
        fill_logistic(self._streams, values)
        return torch.from_numpy(values[: math.prod(shape)].reshape(shape))


class Machine:
    """`parameters` is (n + 1, hidden + 1), with the biases in its last row and column."""

    def __init__(self, parameters: np.ndarray, centres: np.ndarray, device: str = "cpu") -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError(
                "torch finds no CUDA device. Use device=cpu, or a CUDA build of torch."
            )
        self.device = torch.device(device)
        self.n, self.hidden = len(centres), parameters.shape[1] - 1
        self.parameters = torch.tensor(parameters, dtype=torch.float32, device=self.device)
        self.centres = self.parameters.new_tensor(np.r_[centres, 0])
        self.halves = self.parameters.new_tensor([0.5] * self.hidden + [0])
        self._zero = self.parameters.new_zeros(())  # quicker to pass than a number

    @classmethod
    def untrained(
        cls, frequencies: np.ndarray, hidden: int, rng: np.random.Generator, device: str = "cpu"
    ) -> "Machine":
        """Close to independent bits at `frequencies`, which lie strictly between 0 and 1."""
        n = len(frequencies)
        parameters = np.zeros((n + 1, hidden + 1))
        parameters[:-1, :-1] = rng.normal(0, _START_FIELD / math.sqrt(n), (n, hidden))
        parameters[:-1, -1] = np.log(frequencies) - np.log1p(-frequencies)
        return cls(parameters, frequencies, device)

    def to_numpy(self) -> np.ndarray:
        """A copy of the parameters."""
        return self.parameters.cpu().numpy().copy()

    def layer(self, rows: np.ndarray) -> Tensor:
        """V for rows of 0/1."""
        layer = self.parameters.new_ones(len(rows), self.n + 1)
        layer[:, :-1] = torch.from_numpy(np.require(rows, requirements=["C", "W"]))
        return layer.sub_(self.centres)

    def rows(self, layer: Tensor) -> np.ndarray:
        return (layer + self.centres > 0.5)[:, :-1].to(torch.uint8).cpu().numpy()

    def sweep(self, fields: Tensor, noise: Noise, parameters: Tensor | None = None) -> Tensor:
        """The next V of each chain, given `fields` = V @ parameters."""
        parameters = self.parameters if parameters is None else parameters
        count = fields.shape[0]
        hidden = noise(count, self.hidden + 1).add_(fields).gt_(self._zero).sub_(self.halves)
        visible = noise(count, self.n + 1).addmm_(hidden, parameters.T).gt_(self._zero)
        return visible.sub_(self.centres)

    def run(self, layer: Tensor, sweeps: int, noise: Noise) -> Tensor:
        for _ in range(sweeps):
            layer = self.sweep(layer @ self.parameters, noise)
        return layer

    def anneal(self, count: int, sweeps: int, noise: Noise) -> tuple[Tensor, Tensor]:
        """Independent chains led from independent bits to the model, and their log importance
        weights, whose mean weight is unbiased for Z (annealed importance sampling)."""
        start, log_z = self._independent_bits()
        layer = self.sweep(start.new_zeros(count, self.hidden + 1), noise, start)
        layer, log_weights = self._follow(layer, start, np.linspace(0, 1, sweeps + 1), noise)
        return layer, log_weights + log_z

    def anneal_back(self, layer: Tensor, sweeps: int, noise: Noise) -> Tensor:
        """The log weights of the reverse path. From draws of the model, their mean is 1 / Z."""
        start, log_z = self._independent_bits()
        return self._follow(layer, start, np.linspace(1, 0, sweeps + 1), noise)[1] - log_z

    def _independent_bits(self) -> tuple[Tensor, Tensor]:
        """The parameters from which annealing starts, and their log Z."""
        start = torch.zeros_like(self.parameters)
        start[:-1, -1] = self.centres[:-1].logit(eps=1e-6)
        centres, biases = self.centres[:-1].double(), start[:-1, -1].double()
        return start, (softplus(biases) - centres * biases).sum() + self.hidden * math.log(2)

    def _follow(
        self, layer: Tensor, start: Tensor, shares: np.ndarray, noise: Noise
    ) -> tuple[Tensor, Tensor]:
        """A sweep at each share of the way from `start` to the model, but the first."""
        log_weights = layer.new_zeros(len(layer), dtype=torch.float64)
        for before, share in pairwise(shares.tolist()):
            fields = layer @ self.parameters
            first = torch.zeros_like(fields)
            first[:, -1] = layer @ start[:, -1]
            log_weights -= _summed_over_hidden(first.lerp(fields, before))
            fields = first.lerp_(fields, share)
            log_weights += _summed_over_hidden(fields)
            layer = self.sweep(fields, noise, start.lerp(self.parameters, share))
        return layer, log_weights

    def log_weight(self, rows: np.ndarray) -> np.ndarray:
        """Log-probabilities plus log Z."""
        step = max(1, _CHUNK_CELLS // max(self.parameters.shape))
        layers = (self.layer(rows[at : at + step]) for at in range(0, len(rows), step))
        logs = [_summed_over_hidden(layer @ self.parameters) for layer in layers]
        return torch.cat(logs).double().cpu().numpy()

    def all_log_weights(self, dtype: torch.dtype = torch.float64) -> Tensor:
        """`log_weight` of each of the 2^n states."""
        parameters = self.parameters.to(dtype)
        low_bits = min(self.n, max(_LOW_BITS, self.n // 2))
        low, high = _subset_sums(parameters[:low_bits]), _subset_sums(parameters[low_bits:-1])
        high += parameters[-1] - self.centres.to(dtype) @ parameters
        step = max(1, _CHUNK_CELLS // low.numel())
        logs = parameters.new_empty(len(high), len(low))
        for part, out in zip(high.split(step), logs.split(step), strict=True):
            out[:] = _summed_over_hidden(part[:, None] + low)
        return logs.ravel()


def require_size(n: int, hidden: int, batch: int) -> None:
    """Refuse a machine too large to train, before anything is allocated."""
    if max(n * hidden, max(batch, _LEAST_ROWS) * max(n, hidden)) > MAX_CELLS:
        raise InputError(
            f"{n:,} bits, {hidden:,} hidden units and batches of {batch:,} need arrays over the "
            f"limit of {MAX_CELLS:,} numbers. Lower model.hidden or train.batch."
        )


def _summed_over_hidden(fields: Tensor) -> Tensor:
    """The log-weight of V: its bias term and the sum of ln 2 cosh(field / 2)."""
    sizes = fields[..., :-1].abs()
    linear = fields[..., -1] + sizes.sum(dim=-1) / 2
    return linear + sizes.clamp_(max=40).neg_().exp_().add_(1).log_().sum(dim=-1)


def _subset_sums(rows: Tensor) -> Tensor:
    sums = rows.new_zeros(1, rows.shape[1])
    for row in rows:
        sums = torch.cat([sums, sums + row])
    return sums
