"""The papers' own figures."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from bornbench.reports.runs import Run


@cache
def published(table: str) -> Any:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())[table]


def is_like_the_paper(run: Run, setting: Mapping[str, Any]) -> bool:
    """Whether a run is on the MRF paper's kind of instance, with values that `setting` allows."""
    for key, allowed in {**published("mrf_instances"), **setting}.items():
        choices = allowed if isinstance(allowed, list) else [allowed]
        if key in run.params and run.params[key] not in map(str, choices):
            return False
    return True
