"""The decorator that compiles a kernel and caches it on disk."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

_FOLDER = Path(__file__).parent
_KERNEL_IMPORT = re.compile(r"^from bornbench\.kernels\.(\w+) import", re.MULTILINE)


@cache
def _source_digest(module: str) -> str:
    source = (_FOLDER / f"{module}.py").read_text(encoding="utf-8")
    imported = "".join(map(_source_digest, _KERNEL_IMPORT.findall(source)))
    return hashlib.sha256((source + imported).encode()).hexdigest()[:16]


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with a cache that also expires when an imported kernel changes.

    Numba watches only the file of the function itself, and would go on running the old code of
    anything inlined from another file. Import kernels as `from bornbench.kernels.x import y`.
    """

    def compile_lazily(function: Callable[..., Any]) -> Any:
        config: Any = numba.config
        chosen = config.CACHE_DIR
        digest = _source_digest(function.__module__.rpartition(".")[2])
        config.CACHE_DIR = str(Path(chosen or _FOLDER / "__pycache__") / digest)
        try:
            return numba.njit(cache=True, error_model="numpy", **options)(function)
        finally:
            config.CACHE_DIR = chosen

    return compile_lazily
