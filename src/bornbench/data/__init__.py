"""Data sets of bitstrings: your own files in `files`, and a module for each built-in source."""

from typing import TYPE_CHECKING

from bornbench.lazy import lazy_exports

if TYPE_CHECKING:
    from bornbench.data.bits import Bits, BitSource
    from bornbench.data.blobs import Blobs
    from bornbench.data.files import BitsFile, read_bits
    from bornbench.data.rules import Cardinality, Parity, Rule

__all__ = ["BitSource", "Bits", "BitsFile", "Blobs", "Cardinality", "Parity", "Rule", "read_bits"]
__getattr__, __dir__ = lazy_exports(__name__)
