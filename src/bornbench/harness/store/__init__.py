"""The MLflow store: finding it, reading it and writing runs to it."""

from bornbench.harness.store.store import Store

__all__ = ["Store"]
