"""The settings with which an IQP circuit, or its classical twin, is fitted to bitstrings."""

import math
from dataclasses import dataclass
from typing import Literal

from bornbench.errors import InputError, require_at_least, require_one_of
from bornbench.iqp.engines import EXACT_UP_TO
from bornbench.iqp.exact import MAX_EXACT_QUBITS
from bornbench.iqp.gates import GateSet
from bornbench.iqp.objectives import LossName
from bornbench.optimizers import Optimizer, require_settings

EngineName = Literal["exact", "estimator"]

_SEARCH_UP_TO = 18  # qubits, while a start takes only seconds
_HOPS = {14: 30, 16: 20, _SEARCH_UP_TO: 4}  # for each 100 steps, up to so many qubits
_HOP_UP_TO_WEIGHT = 3  # larger gate sets have few local minima to leave


@dataclass(frozen=True, kw_only=True)
class IqpTraining:
    """The `train` keys of an IQP circuit. Those left at None follow from its size.

    Args:
        loss: `mmd`, or on the exact engine `kl` or `hellinger`. By default validation
            data chooses between `kl` and `mmd`.
        optimizer: `adam`, `sgd`, or on the exact engine `lbfgs`.
        steps: Of the start that wins the race. Earlier rounds are shorter.
        restarts: Starts for each choice of gates and loss.
        hops: Of basin hopping, which gives the smallest gate set one more start.
        sparsity: The L1 penalty on angles that goes with `kl`, times the root of the shots.
        lr: The first learning rate, which falls to 0 along half a cosine.
        engine: `exact` or `estimator`.
        masks: Drawn by the estimator at each step.
        samples: Spin vectors, likewise.
    """

    loss: LossName | None = None
    optimizer: Optimizer = "adam"
    steps: int = 1000
    restarts: int | None = None
    hops: int | None = None
    sparsity: float = 0.5
    lr: float | None = None
    engine: EngineName | None = None
    masks: int = 2000
    samples: int = 256

    def __post_init__(self) -> None:
        lr = 1 if self.lr is None else self.lr
        restarts = 1 if self.restarts is None else self.restarts
        require_settings(self.optimizer, self.steps, lr, restarts)
        require_at_least(1, masks=self.masks)
        require_at_least(2, samples=self.samples)
        require_at_least(0, hops=self.hops or 0, sparsity=self.sparsity)
        if self.loss is not None:
            require_one_of(LossName, self.loss)
        if self.engine is not None:
            require_one_of(EngineName, self.engine)
        if self.hops and self.loss not in (None, "kl"):
            raise InputError("Basin hopping needs train.loss=kl. Leave out train.hops.")
        if self.engine == "estimator" and self._needs_exact:
            raise InputError(
                "The estimator takes only train.loss=mmd, with adam or sgd and no hops."
            )

    @property
    def _needs_exact(self) -> bool:
        return self.loss not in (None, "mmd") or self.optimizer == "lbfgs" or bool(self.hops)

    def is_exact(self, n: int) -> bool:
        asked = self._needs_exact or self.engine == "exact"
        if asked and n > MAX_EXACT_QUBITS:
            raise InputError(
                f"The exact engine, which L-BFGS, hops, kl and hellinger need, takes up to "
                f"{MAX_EXACT_QUBITS} qubits, not {n}. Leave out train.loss, train.optimizer, "
                "train.hops and train.engine."
            )
        return asked or (self.engine is None and n <= EXACT_UP_TO)

    def losses(self, n: int) -> tuple[LossName, ...]:
        """Those to choose from."""
        if self.loss:
            return (self.loss,)
        return ("kl", "mmd") if self.is_exact(n) else ("mmd",)

    def starts(self, n: int, choices: int) -> int:
        """For each of so many choices of gates and loss."""
        is_quick = self.is_exact(n) and n <= _SEARCH_UP_TO
        return self.restarts or (max(1, 4 // choices) if is_quick else 1)

    def hops_for(self, gates: GateSet) -> int:
        """By default, in proportion to `steps`, where they are quick and of use."""
        if self.hops is not None:
            return self.hops
        if gates.weights.max() > _HOP_UP_TO_WEIGHT or "kl" not in self.losses(gates.n):
            return 0
        return self.steps // 100 * next((hops for n, hops in _HOPS.items() if gates.n <= n), 0)

    def rate(self, gates: GateSet) -> float:
        """Adam moves each angle by about this, and the moves on a qubit add up in quadrature."""
        usual = 0.3 if self.is_exact(gates.n) else 0.05
        return self.lr or usual / math.sqrt(gates.most_on_a_qubit)
