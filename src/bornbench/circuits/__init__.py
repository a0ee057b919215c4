"""Quantum circuits, and the ways to make one from a distribution."""

from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate
from bornbench.circuits.state_preparation import prepare_state

__all__ = ["Circuit", "DiagonalLayer", "Gate", "prepare_state"]
