"""What the exact engine and the estimator share, and the choice between them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from bornbench.dataset import Dataset
from bornbench.iqp.devices import Device, DeviceName
from bornbench.iqp.estimator import Estimator
from bornbench.iqp.exact import ExactEngine
from bornbench.iqp.gates import GateSet
from bornbench.optimizers import Objective

EXACT_UP_TO = 22  # past this an exact step costs more than an estimated one


class Engine(Protocol):
    """What `ExactEngine` and `Estimator` both offer: parities, and MMD^2 with its gradient."""

    gates: GateSet

    def parities(
        self, angles: ArrayLike, masks: np.ndarray, repeats: int, rng: np.random.Generator
    ) -> np.ndarray: ...

    def mmd_objective(
        self, data: Dataset, bandwidths: Sequence[float], rng: np.random.Generator
    ) -> Objective: ...


def engine_for(gates: GateSet, device: DeviceName | Device = "cpu") -> Engine:
    """The quicker engine for a circuit of this width.

    Args:
        gates: The circuit's gates.
        device: `cpu` or `cuda`.

    Returns:
        An `ExactEngine` up to 22 qubits, and then an `Estimator`.
    """
    return (ExactEngine if gates.n <= EXACT_UP_TO else Estimator)(gates, device)
