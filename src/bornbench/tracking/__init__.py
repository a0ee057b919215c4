"""The MLflow store: finding it, reading it and writing runs to it."""

from bornbench.tracking.store import Store

__all__ = ["Store"]
