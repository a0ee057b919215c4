"""The decorators that compile kernels, and their cache on disk."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable
from platformdirs import user_cache_dir

_FOLDER = Path(__file__).parent
_KERNEL_IMPORT = re.compile(r"^from bornbench\.kernels\.(\w+) import", re.MULTILINE)

_Decorator = Callable[[Callable[..., Any]], Any]


def kernel(*, allocates: bool = True, **options: Any) -> _Decorator:
    """`numba.njit`, cached in a folder named by the hash of its source and of what that imports.

    Numba watches only the file of the function itself, and would go on running the old code of
    anything inlined from another file. Import kernels as `from bornbench.kernels.x import y`.
    """

    def compile_lazily(function: Callable[..., Any]) -> Any:
        config: Any = numba.config
        chosen, module = config.CACHE_DIR, function.__module__.rpartition(".")[2]
        if root := _cache_root(chosen):
            config.CACHE_DIR = str(root / _source_digest(module))
        try:
            return numba.njit(cache=bool(root), **_options(allocates), **options)(function)
        finally:
            config.CACHE_DIR = chosen

    return compile_lazily


def helper(*, allocates: bool = True, **options: Any) -> _Decorator:
    """For a function that only kernels call. With no entry from Python, it compiles sooner."""
    return register_jitable(**_options(allocates), **options)


def _options(allocates: bool) -> dict[str, Any]:
    # Counting references to arrays slows a hot loop, and no public option turns that off.
    # This one is why pyproject.toml bounds Numba's version.
    return {"error_model": "numpy", "no_cfunc_wrapper": True} | (
        {} if allocates else {"_nrt": False}
    )


@cache
def _cache_root(chosen: str) -> Path | None:
    """The first that can be written: NUMBA_CACHE_DIR, the package, the user's cache folder."""
    for folder in filter(None, [chosen, str(_FOLDER / "__pycache__"), user_cache_dir("bornbench")]):
        with suppress(OSError):
            Path(folder).mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return Path(folder).resolve()
    return None


@cache
def _source_digest(module: str) -> str:
    source = (_FOLDER / f"{module}.py").read_text(encoding="utf-8")
    imported = "".join(map(_source_digest, _KERNEL_IMPORT.findall(source)))
    return hashlib.sha256((source + imported).encode()).hexdigest()[:16]
