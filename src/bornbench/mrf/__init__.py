"""Markov random fields: the model, graph families, file readers and inference."""

from bornbench.mrf.families import RandomGraph, random_mrf
from bornbench.mrf.model import MRF, Factor, Graph

__all__ = ["MRF", "Factor", "Graph", "RandomGraph", "random_mrf"]
