"""Where circuits run, and what a device would charge for them."""

from typing import TYPE_CHECKING

from bornbench.lazy import lazy_exports

if TYPE_CHECKING:
    from bornbench.backends.aer import Aer, AerMps, AerNoisy
    from bornbench.backends.base import Backend
    from bornbench.backends.batch import CircuitBatch
    from bornbench.backends.bluequbit import BlueQubit, BlueQubitMps
    from bornbench.backends.circuit_use import CircuitUse, GateCounts
    from bornbench.backends.cost import DeviceCost, device_cost
    from bornbench.backends.native import Native
    from bornbench.backends.qiskit_sampler import QiskitSampler
    from bornbench.backends.qpu import CalibratedQpu, IdealQpu, Qpu
    from bornbench.backends.quimb import Quimb
    from bornbench.backends.simulated_qpu import SimulatedQpu

__all__ = [
    "Aer",
    "AerMps",
    "AerNoisy",
    "Backend",
    "BlueQubit",
    "BlueQubitMps",
    "CalibratedQpu",
    "CircuitBatch",
    "CircuitUse",
    "DeviceCost",
    "GateCounts",
    "IdealQpu",
    "Native",
    "QiskitSampler",
    "Qpu",
    "Quimb",
    "SimulatedQpu",
    "device_cost",
]
__getattr__, __dir__ = lazy_exports(__name__)
