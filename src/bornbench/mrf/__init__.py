"""Markov random fields: the model, graph families, file readers and inference."""

from bornbench.mrf.exact import Solution, TooWideError, log_partition, solve
from bornbench.mrf.families import RandomGraph, random_mrf
from bornbench.mrf.files import ModelFile, read_mrf
from bornbench.mrf.model import MRF, Factor, Graph

__all__ = [
    "MRF",
    "Factor",
    "Graph",
    "ModelFile",
    "RandomGraph",
    "Solution",
    "TooWideError",
    "log_partition",
    "random_mrf",
    "read_mrf",
    "solve",
]
