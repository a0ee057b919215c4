"""The executor for the launcher that a command chose."""

from bornbench.harness.executor import Executor
from bornbench.harness.plan import Options


def launched(options: Options) -> Executor:
    raise NotImplementedError
