"""Quantum circuits, and the ways to make one from a distribution."""

from typing import TYPE_CHECKING

from bornbench.lazy import lazy_exports

if TYPE_CHECKING:
    from bornbench.circuits.ansatz import Ansatz, Clique, Full, Linear, Random
    from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate
    from bornbench.circuits.mps import Mps, load_mps
    from bornbench.circuits.mps_build import build_mps
    from bornbench.circuits.state_preparation import prepare_state
    from bornbench.circuits.vqc import TrainedVqc, VqcTraining, train_vqc

__all__ = [
    "Ansatz",
    "Circuit",
    "Clique",
    "DiagonalLayer",
    "Full",
    "Gate",
    "Linear",
    "Mps",
    "Random",
    "TrainedVqc",
    "VqcTraining",
    "build_mps",
    "load_mps",
    "prepare_state",
    "train_vqc",
]
__getattr__, __dir__ = lazy_exports(__name__)
