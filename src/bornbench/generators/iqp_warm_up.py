"""Loading what the IQP models train with, so that it stays out of their timings."""

import numpy as np

from bornbench import optimizers
from bornbench.data.bits import Bits
from bornbench.iqp import Estimator, ExactEngine, GateSet
from bornbench.iqp.devices import DeviceName


def load_libraries(device: DeviceName) -> None:
    """Take one tiny gradient with each engine."""
    optimizers.load_libraries()
    gates, bits = GateSet.up_to_weight(2, 2), Bits.of(np.eye(2))
    for engine in ExactEngine(gates, device), Estimator(gates, device, 2, 2):
        engine.mmd_objective(bits, [1.0], np.random.default_rng(0))(np.zeros(len(gates)))
