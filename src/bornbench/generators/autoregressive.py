"""Masked autoregressive networks (MADE: Germain et al. 2015), mixed over orders of the bits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logit, logsumexp, softmax

from bornbench.categorical import draw_indices
from bornbench.data.bits import Bits
from bornbench.errors import require_at_least, require_between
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
from bornbench.generators.saved import read_arrays
from bornbench.generators.tractable import Tractable, at_most
from bornbench.iqp.devices import DeviceName, require_device

if TYPE_CHECKING:
    from torch import Tensor

PENALTY_TRIALS, PENALTY_FACTOR = 4, 2.0
_LAYERS = "encoder", "hidden_bias", "decoder", "direct", "bias"
_CHUNK_ROWS = 1024
_BAND_BITS, _MOST_BANDS = 100, 6  # narrower bands cost more in calls than they save


def _relu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0)


def _logits(layers: Sequence[np.ndarray], centred: np.ndarray) -> np.ndarray:
    """Each bit's log-odds given those before it."""
    encoder, hidden_bias, decoder, direct, bias = layers
    return _relu(centred @ encoder + hidden_bias) @ decoder + centred @ direct + bias


def _degrees(n: int, hidden: int) -> np.ndarray:
    """A hidden unit of degree d sees the first d bits of the order, and informs the others."""
    return 1 + (2 * np.arange(hidden) + 1) * (n - 1) // (2 * hidden)


def _masks(n: int, hidden: int) -> list[np.ndarray]:
    """The links of the encoder, the decoder and the direct layer."""
    sees = np.arange(n)[:, None] < _degrees(n, hidden)
    return [sees, np.ascontiguousarray(~sees.T), ~np.tri(n, dtype=bool)]


def _bands(n: int, hidden: int) -> list[tuple[Any, ...]]:
    """For each run of bits, the block of each layer that first informs it.

    The masks are triangular, so on wide rows the blocks leave out nearly half of all links.
    """
    count = min(max(1, n // _BAND_BITS), _MOST_BANDS)
    bits = np.arange(count + 1) * n // count
    units = np.searchsorted(_degrees(n, hidden), bits)
    bands = []
    for k in range(count):
        own, new = slice(*bits[k : k + 2]), slice(*units[k : k + 2])
        seen, ready = slice(own.stop), slice(new.stop)
        bands.append(((seen, new), new, (ready, own), (seen, own), own))
    return bands


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedAutoregressive(Tractable):
    """A mixture of networks that each predict every bit from those before it. It needs no torch.

    Attributes:
        shares: Each network's weight in the mixture.
        orders: Network k takes the bits in the order `orders[k]`.
        centres: What is subtracted from each bit.
        layers: The encoders, hidden biases, decoders, direct links and biases of all networks.
    """

    shares: np.ndarray
    orders: np.ndarray
    centres: np.ndarray
    layers: Sequence[np.ndarray]

    @classmethod
    def load(cls, path: str | Path) -> TrainedAutoregressive:
        layers = list(read_arrays(path, *_LAYERS).values())
        return cls(layers=layers, **read_arrays(path, "shares", "orders", "centres"))

    @property
    def n(self) -> int:
        return len(self.centres)

    @property
    def n_params(self) -> int:
        hidden = self.layers[1].shape[1]
        links = sum(int(mask.sum()) for mask in _masks(self.n, hidden))
        return len(self.shares) * (links + hidden + self.n + 1) - 1

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        arrays = {"shares": self.shares, "orders": self.orders, "centres": self.centres}
        return {"model.npz": arrays | dict(zip(_LAYERS, self.layers, strict=True))}

    def log_probability(self, rows: np.ndarray) -> np.ndarray:
        return logsumexp(self.member_logs(rows) + np.log(self.shares), axis=1)

    def member_logs(self, rows: np.ndarray) -> np.ndarray:
        """ln p(row) under network k, at [row, k]."""
        logs = np.empty((len(rows), len(self.shares)))
        for k, (order, *layers) in enumerate(zip(self.orders, *self.layers, strict=True)):
            for start in range(0, len(rows), _CHUNK_ROWS):
                values = rows[part := slice(start, start + _CHUNK_ROWS), order].astype(np.float32)
                against = _logits(layers, values - self.centres[order]) * (1 - 2 * values)
                losses = _relu(against) + np.log1p(np.exp(-np.abs(against)))
                logs[part, k] = -losses.sum(axis=1, dtype=np.float64)
        return logs

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows, members = np.empty((count, self.n), np.uint8), draw_indices(self.shares, count, rng)
        for k, (order, *layers) in enumerate(zip(self.orders, *self.layers, strict=True)):
            own = np.flatnonzero(members == k)
            for part in np.array_split(own, 1 + len(own) // _CHUNK_ROWS):
                rows[part[:, None], order] = _draw(layers, self.centres[order], len(part), rng)
        return rows


def _draw(
    layers: Sequence[np.ndarray], centres: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A hidden unit is computed once, when the bits that it sees are known: one pass in all."""
    encoder, hidden_bias, decoder, direct, bias = layers
    n, width = encoder.shape
    ready = np.searchsorted(_degrees(n, width), np.arange(-1, n), side="right")
    centred, hidden = np.empty((n, count), np.float32), np.empty((width, count), np.float32)
    bits = np.empty((n, count), np.uint8)
    for i in range(n):
        new = slice(ready[i], ready[i + 1])
        hidden[new] = _relu(encoder[:i, new].T @ centred[:i] + hidden_bias[new, None])
        logits = decoder[: new.stop, i] @ hidden[: new.stop] + direct[:i, i] @ centred[:i] + bias[i]
        bits[i] = rng.logistic(size=count) < logits
        centred[i] = bits[i] - centres[i]
    return bits.T


@dataclass(frozen=True, kw_only=True)
class Autoregressive(Reusable):
    """Networks with one hidden layer and direct links, under a penalty that keeps the links sparse.

    The first networks take the bits in their given order and find the penalty. The next takes
    them in reverse, and the others at random. Validation then weighs them all into a mixture.

    Args:
        hidden: Hidden units of a network.
        orders: How many orders of the bits are trained.
        penalty: On the sum of ln(1 + |link|), times the root of the number of shots. By default
            validation chooses.
        train: The `train` keys.
        device: Where training runs: `cpu` or `cuda`.
    """

    hidden: int = 256
    orders: int = 4
    penalty: float | None = None
    train: LikelihoodTraining = field(default_factory=LikelihoodTraining)
    device: DeviceName = "cpu"

    def __post_init__(self) -> None:
        require_between(1, 32_768, hidden=self.hidden)
        require_at_least(1, orders=self.orders)
        require_at_least(0, penalty=self.penalty or 0)
        require_device(self.device)

    def load_libraries(self) -> None:
        import_module("bornbench.generators.torch_adam")

    @staticmethod
    def usual_steps(train: Bits) -> int:
        """Of each network, unless `train.steps` is set."""
        return min(max(400, 15 * math.isqrt(train.total)), 4000)

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedAutoregressive:
        most = self.orders + (PENALTY_TRIALS - 1 if self.penalty is None else 0)
        size = (most * train.n + self.train.batch) * (train.n + 2 * self.hidden)
        require_size(train.n, size, "model.hidden, model.orders or train.batch")
        centres = Independent().fit(train, validation, rng).frequencies

        def propose(fits: list[Fit], rng: np.random.Generator) -> Candidate | None:
            penalty, turn = self._next_settings(fits, train.n)
            if turn == self.orders:
                return None
            order = rng.permutation(train.n) if turn > 1 else np.arange(train.n)[:: 1 - 2 * turn]
            settings = {"penalty": penalty, "turn": turn, "order": order}
            return self._candidate(settings, centres[order], train.total, rng)

        fits, curves = fit_in_turn(
            propose,
            train,
            validation,
            rng,
            most=most,
            settings=self.train.filled(steps=self.usual_steps(train), lr=0.04),
            device=self.device,
        )
        centres, held = centres.astype(np.float32), at_most(validation, 16_384, rng)
        shares = _stacked(_mixed(fits, np.ones(len(fits)), centres).member_logs(held.rows), held)
        kept = [fit for fit, share in zip(fits, shares, strict=True) if share]
        metrics = {"penalty": best_fit(fits)["settings"]["penalty"], "members": len(kept)}
        untrained = not any(fit["step"] for fit in kept)
        return _mixed(
            kept, shares[shares > 0], centres, curves=curves, metrics=metrics, untrained=untrained
        )

    def _next_settings(self, fits: list[Fit], n: int) -> tuple[float, int]:
        """The penalty moves on while the best one is at an end of those tried."""
        if not fits:
            return 0.014 * math.sqrt(n) if self.penalty is None else self.penalty, 0
        tried = [fit["settings"]["penalty"] for fit in fits]
        best, turn = best_fit(fits)["settings"]["penalty"], fits[-1]["settings"]["turn"]
        if self.penalty is None and turn == 0 and len(fits) < PENALTY_TRIALS:
            if best == min(tried):
                return best / PENALTY_FACTOR, 0
            if best == max(tried):
                return best * PENALTY_FACTOR, 0
        return best, turn + 1

    def _candidate(
        self, settings: dict[str, Any], centres: np.ndarray, shots: int, rng: np.random.Generator
    ) -> Candidate:
        """It starts as independent bits."""
        import torch
        from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

        n, strength = len(centres), settings["penalty"] / math.sqrt(shots)
        masks = _masks(n, self.hidden)
        encoder = rng.normal(size=(n, self.hidden)) * masks[0] / np.sqrt(masks[0].sum(axis=0))
        zeros = np.zeros(self.hidden), np.zeros((self.hidden, n)), np.zeros((n, n))
        order = torch.tensor(settings["order"].tolist(), device=self.device)
        means = torch.tensor(centres, device=self.device).float()
        blocks = [block for band in _bands(n, self.hidden) for block in enumerate(band)]
        mask_of = dict(zip((0, 2, 3), masks, strict=True))
        links = {
            place: means.new_tensor(mask_of[layer][index])
            for place, (layer, index) in enumerate(blocks)
            if layer in mask_of
        }

        def log_probability(layers: list[Tensor], rows: Tensor) -> Tensor:
            values = rows.index_select(1, order)
            centred, units, logits = values - means, [], []
            for at in range(0, len(layers), len(_LAYERS)):
                encoder, hidden_bias, decoder, direct, bias = layers[at : at + len(_LAYERS)]
                seen = centred[:, : len(direct)]
                units.append((seen @ encoder).add_(hidden_bias).relu_())
                logits.append((joined(units) @ decoder).add_(seen @ direct).add_(bias))
            return -cross_entropy(joined(logits), values, reduction="none").sum(dim=1)

        def joined(parts: list[Tensor]) -> Tensor:
            return torch.cat(parts, dim=1) if parts[1:] else parts[0]

        def adjust(layers: list[Tensor]) -> None:
            # A link that is masked starts at 0 and is never moved.
            for place, mask in links.items():
                weights, gradient = layers[place].detach(), layers[place].grad
                assert gradient is not None
                sizes = weights.abs().add_(1)  # unlike L1, it spares a hard rule's link
                gradient.addcdiv_(weights.sign(), sizes, value=strength).mul_(mask)

        start = [encoder, *zeros, logit(centres)]
        return Candidate(start, log_probability, settings, adjust, blocks)


def _mixed(
    fits: list[Fit], shares: np.ndarray, centres: np.ndarray, **rest: Any
) -> TrainedAutoregressive:
    layers = [np.stack(each) for each in zip(*(fit["parameters"] for fit in fits), strict=True)]
    orders = np.stack([fit["settings"]["order"] for fit in fits])
    return TrainedAutoregressive(
        shares=shares / shares.sum(), orders=orders, centres=centres, layers=layers, **rest
    )


def _stacked(logs: np.ndarray, held: Bits) -> np.ndarray:
    """The mixture's weights by EM (stacking: Smyth and Wolpert 1999), with 0 for the idle."""
    shares = np.ones(logs.shape[1])
    for _ in range(30):
        shares = held.counts @ softmax(logs + np.log(shares), axis=1) + 1
    return np.where(shares < 0.03 * shares.max(), 0, shares)
