"""Data sets of bitstrings: your own files in `files`, and a module for each built-in source."""

from bornbench.data.bits import Bits, BitSource

__all__ = ["BitSource", "Bits"]
