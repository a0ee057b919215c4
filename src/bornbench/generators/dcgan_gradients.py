"""The two losses of a DCGAN's step and their gradients. Importing this module imports torch.

`Autograd` defines them, on any device. `WrittenOut` gives the same numbers sooner on a CPU.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd import grad
from torch.nn.functional import pad, softplus

from bornbench.generators.dcgan.networks import DiscriminatorNetwork, GeneratorNetwork, squashed
from bornbench.generators.dcgan_passes import DiscriminatorPass, GeneratorPass


class Batch(NamedTuple):
    """The real fields are `fields[picks]`. A fake takes the mask `seen` of the real field it is
    paired with, or gaps would give it away.

    Both are shifted: padded with the mean, as the flow need not be periodic, and then cut to the
    consecutive `rows` and `columns`.
    """

    fields: Tensor
    seen: Tensor
    picks: Tensor
    latents: Tensor
    rows: Tensor
    columns: Tensor


class Autograd:
    """Both networks step at once, so they share one forward pass. Of each pair, the generator's
    comes first. `reach` is the padding along each axis, and `span` the range of the fakes."""

    def __init__(
        self,
        networks: tuple[GeneratorNetwork, DiscriminatorNetwork],
        weights: Sequence[Tensor],
        span: tuple[float, float],
        reach: Sequence[int],
    ) -> None:
        self._networks, self._weights, self._span, self._reach = networks, weights, span, reach

    @torch.enable_grad()
    def __call__(self, batch: Batch, r1: float) -> tuple[Tensor, Sequence[Tensor]]:
        """The losses, and the gradients. The R1 penalty enters only the gradient."""
        generator, discriminator = self._networks
        own, rival = (weights.detach().requires_grad_() for weights in self._weights)
        parts = discriminator.parts(rival)
        down, across = self._reach

        def score(fields: Tensor) -> Tensor:
            framed = pad(fields, (across, across, down, down))
            shifted = framed.index_select(2, batch.rows).index_select(3, batch.columns)
            return discriminator(parts, shifted)

        real = batch.fields[batch.picks].requires_grad_(r1 > 0)
        fake = squashed(generator(own, batch.latents), *self._span) * batch.seen[batch.picks]
        real_scores = score(real)
        lead = real_scores - score(fake)
        own_loss, rival_loss = softplus(lead).mean(), softplus(-lead).mean()
        losses = torch.stack([own_loss, rival_loss]).detach()
        if r1:
            (slopes,) = grad(real_scores.sum(), real, create_graph=True)
            rival_loss = rival_loss + r1 / (2 * len(real)) * slopes.square().sum()
        return losses, (*grad(own_loss, own, retain_graph=True), *grad(rival_loss, rival))


class WrittenOut:
    """As `Autograd`, but each call overwrites the gradients of the one before.

    torch does none of the arithmetic: its threads would compete with NumPy's.
    """

    def __init__(
        self,
        networks: tuple[GeneratorNetwork, DiscriminatorNetwork],
        weights: Sequence[Tensor],
        span: tuple[float, float],
        reach: Sequence[int],
    ) -> None:
        self._span, self._reach = span, reach
        self._gradients = own, rival = [torch.zeros_like(each) for each in weights]
        self._generator = GeneratorPass(networks[0], weights[0].numpy(), own.numpy())
        self._discriminator = DiscriminatorPass(networks[1], weights[1].numpy(), rival.numpy())
        # Once it has freed a block this large, glibc keeps the memory of a step for the next one.
        # Until then it returns it to the system, and page faults can slow a step by a third.
        np.empty(30 * 2**20, np.uint8)

    @np.errstate(all="ignore")  # the caller reports a run that diverges
    def __call__(self, batch: Batch, r1: float) -> tuple[Tensor, Sequence[Tensor]]:
        judge, (low, high), count = self._discriminator, self._span, len(batch.picks)
        picks = batch.picks.numpy()
        fields, seen = (each.numpy()[picks, 0][..., None] for each in (batch.fields, batch.seen))
        down, across = int(batch.rows[0]) - self._reach[0], int(batch.columns[0]) - self._reach[1]
        raw = self._generator.forward(batch.latents.numpy())
        made = squashed(raw, low, high, sigmoid=lambda x: 1 / (1 + np.exp(-x)))
        real, fake = (judge.forward(_shifted(each, down, across)) for each in (fields, made * seen))
        leads = np.stack([real.scores - fake.scores, fake.scores - real.scores])
        losses = np.logaddexp(0, leads)
        own, rival = np.exp(leads - losses) / count  # each loss's slopes by its lead

        for gradient in self._gradients:
            gradient.numpy().fill(0)
        slopes = _shifted(judge.by_fields(fake, -own), -down, -across) * seen
        self._generator.backward(slopes * (made - low) * (high - made) / (-low * high))
        judge.backward(fake, rival)
        more: np.ndarray | float = 0
        if r1:  # shifting the weights spares the padding, which is no part of a field
            more = judge.penalise(real, _shifted(np.full_like(raw, r1 / count), down, across))
        judge.backward(real, -rival, more)
        return torch.from_numpy(losses.mean(1)), self._gradients


def _shifted(fields: np.ndarray, down: int, across: int) -> np.ndarray:
    """Cell (y, x) takes the value at (y + down, x + across), or 0 past the edge."""
    _, ny, nx, _ = fields.shape
    shifted = np.zeros(fields.shape, fields.dtype)
    shifted[:, _kept(ny, -down), _kept(nx, -across)] = fields[:, _kept(ny, down), _kept(nx, across)]
    return shifted


def _kept(side: int, move: int) -> slice:
    return slice(max(move, 0), side + min(move, 0))
