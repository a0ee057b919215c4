"""Data sets of bitstrings: your own files, and built-in sources."""

from bornbench.data.bits import Bits, BitSource

__all__ = ["BitSource", "Bits"]
