"""Whether the parts that are being made will run on this machine."""

from contextvars import ContextVar

# True on a cluster's driver, which need not have the GPU that its jobs ask for.
runs_on_cluster: ContextVar[bool] = ContextVar("runs_on_cluster", default=False)
