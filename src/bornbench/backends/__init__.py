"""Where circuits run."""

from bornbench.backends.aer import Aer, AerMps, AerNoisy
from bornbench.backends.base import Backend
from bornbench.backends.batch import CircuitBatch
from bornbench.backends.bluequbit import BlueQubit, BlueQubitMps
from bornbench.backends.native import Native
from bornbench.backends.quimb import Quimb

__all__ = [
    "Aer",
    "AerMps",
    "AerNoisy",
    "Backend",
    "BlueQubit",
    "BlueQubitMps",
    "CircuitBatch",
    "Native",
    "Quimb",
]
