"""Where circuits run."""

from bornbench.backends.aer import Aer
from bornbench.backends.base import Backend
from bornbench.backends.native import Native

__all__ = ["Aer", "Backend", "Native"]
