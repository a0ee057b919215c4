"""IQP circuits, H exp(i sum of theta_s Z_s) H: gate sets, and engines that train them."""

from bornbench.iqp.engines import Engine, engine_for
from bornbench.iqp.estimator import Estimator
from bornbench.iqp.exact import MAX_EXACT_QUBITS, ExactEngine
from bornbench.iqp.gates import GateSet
from bornbench.iqp.losses import Loss
from bornbench.iqp.start import start_from_data

__all__ = [
    "MAX_EXACT_QUBITS",
    "Engine",
    "Estimator",
    "ExactEngine",
    "GateSet",
    "Loss",
    "engine_for",
    "start_from_data",
]
