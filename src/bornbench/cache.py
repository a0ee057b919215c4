"""The user's cache, which is safe to delete."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """For what only saves time. Writing to it may fail."""
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "bornbench")
    except RuntimeError:  # there is no home
        return Path(os.devnull)
