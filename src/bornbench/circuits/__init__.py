"""Quantum circuits, and the ways to make one from a distribution."""

from bornbench.circuits.circuit import Circuit, Gate
from bornbench.circuits.state_preparation import prepare_state

__all__ = ["Circuit", "Gate", "prepare_state"]
