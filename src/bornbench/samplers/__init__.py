"""Samplers of Markov random fields, one to a file."""

from bornbench.samplers.base import Draws, MarkovChain, Sampler

__all__ = ["Draws", "MarkovChain", "Sampler"]
