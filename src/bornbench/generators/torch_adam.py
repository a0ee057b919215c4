"""torch's Adam as our models use it. Importing this module imports torch."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class TorchAdam:
    """By default without momentum, which would make a model oscillate about its chains or its
    discriminator. Then `squares` and `steps` are all its state; with momentum, `means` too.

    It calls the functional form of `torch.optim.Adam`, as the class spends longer on bookkeeping
    than an RBM does on a step.
    """

    def __init__(
        self, parameters: Iterable[Tensor], decay: float, eps: float, momentum: float = 0.0
    ) -> None:
        self._parameters, self._decay, self._eps = list(parameters), decay, eps
        self._momentum = momentum
        self.means = [torch.zeros_like(each) for each in self._parameters]
        self.squares = [torch.zeros_like(each) for each in self._parameters]
        self.steps = [each.new_zeros(()) for each in self._parameters]

    def step(self, lr: float) -> None:
        """Move each parameter that has a `grad` against it."""
        rows = zip(self._parameters, self.means, self.squares, self.steps, strict=True)
        used = [(each, each.grad, *state) for each, *state in rows if each.grad is not None]
        parameters, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        adam(
            parameters,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=self._momentum,
            beta2=self._decay,
            lr=lr,
            weight_decay=0.0,
            eps=self._eps,
            maximize=False,
        )

    def set_steps(self, count: int) -> None:
        """For resuming."""
        for each in self.steps:
            each.fill_(count)
