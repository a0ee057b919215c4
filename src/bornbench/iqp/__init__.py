"""IQP circuits, H exp(i sum of theta_s Z_s) H: gate sets, and engines that train them."""

from bornbench.iqp.exact import MAX_EXACT_QUBITS, ExactEngine
from bornbench.iqp.gates import GateSet
from bornbench.iqp.losses import Loss

__all__ = ["MAX_EXACT_QUBITS", "ExactEngine", "GateSet", "Loss"]
