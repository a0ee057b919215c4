import importlib.util
import sys

import numba
import pytest

from bornbench.kernels import jit

SOURCE = """
from bornbench.kernels.jit import kernel
from bornbench.kernels.inner import STEP

@kernel(allocates=False)
def advance(value):
    return value + STEP
"""


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Makes a new dispatcher, as a new process would, in a package that cannot hold a cache."""
    package = tmp_path / "package"
    package.mkdir()
    (package / "__pycache__").touch()  # unlike permissions, this stops root too
    (package / "jit.py").touch()
    (package / "outer.py").write_text(SOURCE)
    monkeypatch.setattr(jit, "_FOLDER", package)
    monkeypatch.setattr(jit, "user_cache_dir", lambda name: str(tmp_path / "home" / name))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def module(name):
        spec = importlib.util.spec_from_file_location(name, package / f"{name}.py")
        made = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(made)
        return made

    def forget():
        jit._source_digest.cache_clear()
        jit._cache_root.cache_clear()

    def load(step):
        forget()
        (package / "inner.py").write_text(f"STEP = {step}")
        monkeypatch.setitem(sys.modules, "bornbench.kernels.inner", module("inner"))
        monkeypatch.setitem(sys.modules, "outer", module("outer"))
        return sys.modules["outer"].advance

    yield load
    forget()


def test_a_read_only_package_caches_at_home_and_sees_a_changed_import(fresh_kernel):
    assert fresh_kernel(1)(10) == 11
    again = fresh_kernel(1)
    assert again(10) == 11
    assert again.stats.cache_hits
    assert fresh_kernel(2)(10) == 12


def test_kernels_run_where_nothing_can_be_written(fresh_kernel, tmp_path):
    (tmp_path / "home").touch()
    assert fresh_kernel(1)(10) == 11
