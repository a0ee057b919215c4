"""The papers' own figures."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml


@cache
def published(table: str) -> Any:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())[table]
