"""A Born machine on a matrix product state (Han et al. 2018), trained by maximum likelihood."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bornbench.circuits.mps import Mps, load_mps
from bornbench.circuits.mps.draws import right_canonical
from bornbench.circuits.mps.order import short_order
from bornbench.data.bits import Bits
from bornbench.errors import require_between
from bornbench.generators.base import Reusable
from bornbench.generators.independent import Independent
from bornbench.generators.likelihood import (
    Candidate,
    Fit,
    LikelihoodTraining,
    best_fit,
    fit_in_turn,
    require_size,
)
from bornbench.generators.tractable import Tractable, mean_loss
from bornbench.iqp.devices import DeviceName, require_device
from bornbench.metrics.cci import mutual_information

if TYPE_CHECKING:
    from torch import Tensor

MAX_BOND, FIRST_BOND = 256, 4
MAX_DECOMPOSED_BITS = 20
_NOISE, _LEAK = 0.3, 0.03  # of a grown tensor's logarithms, and between the copies of an index
_SIGNED_SCALE = 500.0  # signed entries are stored so much larger, which makes their steps smaller
_LOG_RANGE = 12
_RESCALED_SITES = 4  # so many factors cannot underflow
_SMALL_BOND = 4  # past it, merging four sites costs more arithmetic than it saves in calls


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedMpsBorn(Tractable):
    """The squared amplitudes of `state`. It needs no torch."""

    state: Mps

    @classmethod
    def load(cls, path: str | Path) -> TrainedMpsBorn:
        return cls(state=load_mps(path))

    @property
    def n(self) -> int:
        return self.state.n

    @property
    def n_params(self) -> int:
        return self.state.n_params

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        return {"model.npz": dict(self.state.to_arrays())}

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.state.sample(count, rng)

    def log_probability(self, rows: np.ndarray) -> np.ndarray:
        return self.state.log_probability(rows)


@dataclass(frozen=True, kw_only=True)
class MpsBorn(Reusable):
    """A real MPS, grown from independent bits.

    It is trained at a small bond in two orders: the given one, and one that keeps dependent bits
    close. The better one's bond then doubles for as long as validation improves. Until then the
    entries are positive, since descent cannot bring a row back across a zero of the amplitude.
    A last stage frees their signs. Up to 20 bits that stage is also run from a decomposition of
    the data itself, which finds rules such as parity that descent cannot.

    Args:
        bond: The largest bond that is tried.
        train: The `train` keys.
        device: Where training runs: `cpu` or `cuda`.
    """

    bond: int = 32
    train: LikelihoodTraining = field(default_factory=LikelihoodTraining)
    device: DeviceName = "cpu"

    def __post_init__(self) -> None:
        require_between(1, MAX_BOND, bond=self.bond)
        require_device(self.device)

    def load_libraries(self) -> None:
        import_module("bornbench.generators.torch_adam")

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedMpsBorn:
        largest = min(self.bond, 2 ** (train.n // 2))
        size = 4 * train.n * largest * (2 * largest + self.train.batch)
        require_size(train.n, size, "model.bond or train.batch")
        frequencies = Independent().fit(train, validation, rng).frequencies
        independent = np.sqrt([1 - frequencies, frequencies]).T[:, None, :, None]
        orders = np.arange(train.n), short_order(mutual_information(train))

        def propose(fits: list[Fit], rng: np.random.Generator) -> Candidate | None:
            if len(fits) < len(orders):
                order = orders[len(fits)]
                start = _grown(independent[order], min(FIRST_BOND, largest), rng)
                return _candidate(start, order, signed=False)
            if signed := sum(fit["settings"]["signed"] for fit in fits):
                if signed == 2 or train.n > MAX_DECOMPOSED_BITS:
                    return None
                start = _best_decomposition(train, validation, largest)
                return _candidate(start, orders[0], signed=True)
            tensors, order = _tensors(best := best_fit(fits)), best["settings"]["order"]
            if (bond := tensors.shape[1]) < largest and (best is fits[-1] or len(fits) == 2):
                return _candidate(_grown(tensors, min(2 * bond, largest), rng), order, signed=False)
            return _candidate(tensors, order, signed=True)

        steps = min(max(200, 4 * math.isqrt(train.total)), 1000)
        fits, curves = fit_in_turn(
            propose,
            train,
            validation,
            rng,
            most=len(orders) + max(0, math.ceil(math.log2(largest / FIRST_BOND))) + 2,
            settings=self.train.filled(steps=steps, lr=0.1),
            device=self.device,
        )
        state = _state(_tensors(best := best_fit(fits)), best["settings"]["order"])
        untrained = not any(fit["step"] for fit in fits)
        return TrainedMpsBorn(
            state=state, curves=curves, metrics={"bond": state.bond}, untrained=untrained
        )


def _grown(tensors: np.ndarray, bond: int, rng: np.random.Generator) -> np.ndarray:
    """The logarithms of nearly the same state, with each bond index split into copies."""
    copy, source = np.divmod(np.arange(bond), tensors.shape[1])
    links = np.where(copy[:, None] == copy, 1, _LEAK)[:, None]
    grown = tensors[:, source][..., source] * links
    return np.log(grown) + _NOISE * rng.normal(size=grown.shape)


def _best_decomposition(train: Bits, validation: Bits, largest: int) -> np.ndarray:
    """The roots of the frequencies, truncated to the bond that suits validation (as in Bradley,
    Stoudenmire and Terilla 2020), and padded to one shape."""
    n = train.n
    roots = np.sqrt(train.histogram() + 1 / train.total / 2**n)  # no row may be impossible
    found = []
    for bond in sorted({min(2**power, largest) for power in range(1, 9)}):
        tensors, rest = np.zeros((n, bond, 2, bond)), roots[:, None]
        for site in reversed(range(n)):  # the highest bit of an index is the last site
            right = rest.shape[1]
            matrix = rest.reshape(2, -1, right).transpose(1, 0, 2).reshape(-1, 2 * right)
            basis = np.linalg.eigh(matrix.T @ matrix)[1][:, ::-1][:, : min(bond, len(matrix))]
            tensors[site, : basis.shape[1], :, :right] = basis.T.reshape(-1, 2, right)
            rest = matrix @ basis
        logs = _state(tensors, np.arange(n)).log_probability(validation.rows)
        found.append((mean_loss(logs.clip(min=-2 * n), validation), tensors))
    return min(found, key=lambda each: each[0])[1]


def _candidate(start: np.ndarray, order: np.ndarray, signed: bool) -> Candidate:
    from torch.nn.utils import clip_grad_norm_

    def log_probability(parameters: list[Tensor], rows: Tensor) -> Tensor:
        return _log_probability(_entries(parameters[0], signed), rows.T[order.tolist()])

    def adjust(parameters: list[Tensor]) -> None:
        if signed:  # a row near a zero has a huge gradient
            clip_grad_norm_(parameters, math.sqrt(len(order)) / _SIGNED_SCALE)

    if signed:
        start = start * _SIGNED_SCALE / np.sqrt(np.square(start).sum(axis=(1, 2, 3), keepdims=True))
    return Candidate([start], log_probability, {"order": order, "signed": signed}, adjust)


def _entries(parameters: Tensor, signed: bool) -> Tensor:
    """At [site, left, bit, right], with each site of norm 1. The two end indices are summed."""
    from torch.linalg import vector_norm
    from torch.nn.functional import hardtanh  # a clamp with a quicker gradient

    entries = parameters if signed else hardtanh(parameters, -_LOG_RANGE, _LOG_RANGE).exp()
    return entries * (1 / vector_norm(entries.detach(), dim=(1, 2, 3), keepdim=True))


def _log_probability(tensors: Tensor, columns: Tensor) -> Tensor:
    """The rows' amplitudes and the norm, contracted together from both ends to the middle."""
    import torch

    bond, count = tensors.shape[1], columns.shape[1]
    block = _RESCALED_SITES if bond <= _SMALL_BOND else 2
    blocks, choices = _blocks(tensors, columns, block)
    vectors, gram = columns.new_ones(2, bond, count), columns.new_ones(2, bond, bond)
    scales, norms = [], []
    sites = zip(blocks.flatten(3), choices[:, :, :, None], strict=True)
    for done, (wide, choice) in enumerate(reversed(list(sites)), 1):
        vectors = wide.bmm((choice * vectors[:, None]).view(2, -1, count))
        gram = wide.view(2, -1, bond).bmm(gram).view_as(wide).bmm(wide.mT)
        if done * block % _RESCALED_SITES == 0 or done == len(blocks):
            scales.append(vectors.detach().abs().amax(dim=1, keepdim=True).clamp_(min=1e-30))
            norms.append(gram.detach().amax(dim=(1, 2), keepdim=True))
            vectors, gram = vectors / scales[-1], gram / norms[-1]
    amplitudes = torch.mul(*vectors).sum(dim=0).abs().clamp(min=1e-30)
    logs = amplitudes.log() + torch.cat(scales).log().sum(dim=(0, 1))
    return 2 * logs - torch.mul(*gram).sum().log() - torch.cat(norms).log().sum()


def _blocks(tensors: Tensor, columns: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Each half of the chain from the middle outwards, with `size` sites merged into one: a call
    to torch costs more than a small site's arithmetic.

    Returns:
        The tensors at [block, half, inner, bits, outer], and each row's bits, one-hot, at
        [block, half, bits, row].
    """
    import torch

    n, bond = tensors.shape[:2]
    if extra := -n % (2 * size):  # sites whose bit is always 0, and which change nothing
        idle = tensors.new_zeros(extra, bond, 2, bond)
        idle[:, range(bond), 0, range(bond)] = 1
        tensors = torch.cat([tensors, idle])
        columns = torch.cat([columns, columns.new_zeros(extra, columns.shape[1])])
    left, right = tensors.chunk(2)
    tensors = torch.stack([left.flip(0).transpose(1, 3), right], dim=1)
    left, right = columns.contiguous().chunk(2)
    columns = torch.stack([left.flip(0), right], dim=1)
    choices = torch.stack([1 - columns, columns], dim=2)
    for _ in range(size.bit_length() - 1):
        inner, outer = tensors.unflatten(0, (-1, 2)).unbind(1)
        tensors = (inner.flatten(2, 3) @ outer.flatten(3)).view(len(inner), 2, bond, -1, bond)
        choices = (choices[::2, :, :, None] * choices[1::2, :, None]).flatten(2, 3)
    return tensors, choices


def _tensors(fit: Fit) -> np.ndarray:
    import torch

    return _entries(torch.tensor(fit["parameters"][0]).double(), fit["settings"]["signed"]).numpy()


def _state(padded: np.ndarray, order: np.ndarray) -> Mps:
    tensors = list(padded)
    tensors[0] = tensors[0].sum(axis=0, keepdims=True)
    tensors[-1] = tensors[-1].sum(axis=2, keepdims=True)
    for _ in range(2):  # from each end, which trims the bonds near it
        tensors = right_canonical([tensor.T for tensor in reversed(tensors)])
    return Mps(tensors, order)
