"""Markov random fields: the model, graph families, file readers and inference."""

from bornbench.mrf.exact import Solution, TooWideError, log_partition, solve
from bornbench.mrf.families import RandomGraph, random_mrf
from bornbench.mrf.files import ModelFile, read_mrf
from bornbench.mrf.hard_families import (
    EA2D,
    EA3D,
    HARD_FAMILIES,
    SK,
    DenseGlass,
    Ferromagnet,
    HardModel,
    HeavyHex,
    Potts,
    Wishart,
    hard_mrf,
)
from bornbench.mrf.model import MRF, Factor, Graph
from bornbench.mrf.zero_field import ZeroFieldSolution, solve_zero_field

__all__ = [
    "EA2D",
    "EA3D",
    "HARD_FAMILIES",
    "MRF",
    "SK",
    "DenseGlass",
    "Factor",
    "Ferromagnet",
    "Graph",
    "HardModel",
    "HeavyHex",
    "ModelFile",
    "Potts",
    "RandomGraph",
    "Solution",
    "TooWideError",
    "Wishart",
    "ZeroFieldSolution",
    "hard_mrf",
    "log_partition",
    "random_mrf",
    "read_mrf",
    "solve",
    "solve_zero_field",
]
