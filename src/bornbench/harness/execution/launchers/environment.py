"""The environment that a launcher's processes inherit."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """These are added, and MLflow's address and passwords taken out: no worker needs them."""
    withheld = [key for key in os.environ if key.startswith("MLFLOW_") and "TELEMETRY" not in key]
    before = {key: os.environ.pop(key, None) for key in [*withheld, *variables]}
    os.environ.update(variables)
    try:
        yield
    finally:
        for key in variables:
            del os.environ[key]
        os.environ.update({key: value for key, value in before.items() if value is not None})
