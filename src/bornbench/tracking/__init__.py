"""The MLflow store: finding it, reading it and writing runs to it."""

from bornbench.tracking.client import Record
from bornbench.tracking.store import Store

__all__ = ["Record", "Store"]
