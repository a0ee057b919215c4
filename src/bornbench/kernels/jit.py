"""The decorators that compile kernels, and their cache on disk."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import register_jitable
from numba.misc.appdirs import user_cache_dir

_FOLDER = Path(__file__).parent
_KERNEL_IMPORT = re.compile(r"^from bornbench\.kernels\.(\w+) import", re.MULTILINE)
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_SECONDS_TO_WAIT = 60  # for another process, which may have been suspended
# What a process may spend on a kernel's Python function: a small part of the time to compile it.
_PYTHON_STEPS = 400_000

_Decorator = Callable[[Callable[..., Any]], Any]

_untimed = ContextVar("untimed", default=False)
_python_steps: Counter[Any] = Counter()


def kernel(**options: Any) -> _Decorator:
    """`numba.njit` with a cache that also expires when an imported kernel changes.

    Numba watches only the file of the function itself, and would go on running the old code of
    anything inlined from another file. Import kernels as `from bornbench.kernels.x import y`.
    """

    def compile_lazily(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**_OPTIONS, **options)(function)
        if dispatcher is function:  # NUMBA_DISABLE_JIT
            return function
        # Read now: by the first call, the file may no longer be the one that was imported.
        digest = _source_digest(function.__module__.rpartition(".")[2])
        load_or_compile = dispatcher.compile

        def compile_once(signature: Any) -> Any:
            # Waiting under Numba's own lock counts as compiling, which timings leave out.
            with global_compiler_lock, _cache_held(dispatcher, digest):
                return load_or_compile(signature)

        dispatcher.compile = compile_once
        return dispatcher

    return compile_lazily


def helper(**options: Any) -> _Decorator:
    """For a function that only kernels call. With no entry from Python, it compiles sooner."""
    return register_jitable(**_OPTIONS, **options)


@contextmanager
def untimed() -> Iterator[None]:
    """Marks work whose speed is not a result, so that `soonest` may leave it uncompiled."""
    token = _untimed.set(True)
    try:
        yield
    finally:
        _untimed.reset(token)


def soonest(dispatcher: Any, steps: int) -> Any:
    """The kernel, or in `untimed` work its own Python function, while that is done sooner.

    `steps` is about how many array entries the call visits. Both must give the same bits.
    """
    if not _untimed.get() or getattr(dispatcher, "overloads", True):
        return dispatcher
    _python_steps[dispatcher] += steps
    return dispatcher.py_func if _python_steps[dispatcher] <= _PYTHON_STEPS else dispatcher


class _QuickCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import its whole compiler and SciPy, which only a miss needs."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            found = self._load_overload(sig, target_context)
        if found is None:
            target_context.refresh()
        return found


@contextmanager
def _cache_held(dispatcher: Any, digest: str) -> Iterator[None]:
    """Give a kernel its cache. While one process compiles it, the others wait and then load it."""
    function, config = dispatcher.py_func, vars(numba.config)
    with ExitStack() as held:
        if root := _cache_root(config["CACHE_DIR"]):
            from filelock import FileLock

            folder = root / digest
            chosen, config["CACHE_DIR"] = config["CACHE_DIR"], str(folder)
            try:
                dispatcher._cache = _QuickCache(function)
            finally:
                config["CACHE_DIR"] = chosen
            with suppress(OSError, NotImplementedError):  # a time-out, or a disk without locks
                lock = FileLock(folder / f"{function.__qualname__}.lock")
                held.enter_context(lock.acquire(_SECONDS_TO_WAIT, poll_interval=0.005))
        yield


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
