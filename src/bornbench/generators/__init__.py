"""Models that learn to generate data."""

from bornbench.generators.base import Generator, Trained

__all__ = ["Generator", "Trained"]
