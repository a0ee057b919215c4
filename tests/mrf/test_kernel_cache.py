import importlib.util
import os
import subprocess
import sys
from collections import Counter

import numba
import numpy as np
import pytest

from bornbench.kernels import jit
from bornbench.kernels.categorical import accumulate
from bornbench.kernels.elimination import eliminate, lay_out
from bornbench.kernels.geyer import extend_sums
from bornbench.kernels.tables import _enumerate
from bornbench.metrics.scoring import score_draws
from bornbench.mrf import MRF
from bornbench.samplers import Gibbs

SOURCE = """
from bornbench.kernels.jit import kernel
from bornbench.kernels.inner import STEP

@kernel(_nrt=False)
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


@pytest.mark.system
def test_processes_that_start_together_compile_a_kernel_once(tmp_path):
    script = (
        "from bornbench.categorical import Categorical, accumulate\n"
        "Categorical([1, 2])\n"
        "print(len(accumulate.stats.cache_misses))"
    )
    command, env = [sys.executable, "-c", script], os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    processes = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for _ in range(2)]
    assert sorted(int(process.communicate()[0]) for process in processes) == [0, 1]


def test_brief_untimed_work_is_left_uncompiled(fresh_kernel):
    advance = fresh_kernel(1)
    assert jit.soonest(advance, 1) is advance
    with jit.untimed():
        assert jit.soonest(advance, jit._PYTHON_STEPS)(10) == 11
        assert not advance.overloads
        assert jit.soonest(advance, 1) is advance


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n", [6, 18])
def test_uncompiled_scoring_gives_the_same_bits(n, seed, monkeypatch):
    rng, sizes = np.random.default_rng(seed), np.resize([2, 3, 1, 4, 2, 3], n)
    scopes = [rng.choice(n, order, replace=False) for order in (0, 1, *[2] * n, 3, 4)]
    tables = [rng.normal(size=sizes[scope].prod()) for scope in scopes]
    tables[-1][0] = -np.inf
    model = MRF.from_factors(sizes, zip(scopes, tables, strict=True)).given({4: 1})
    states = Gibbs().sample(model, rng).states
    compiled = score_draws(model, states)
    monkeypatch.setattr(jit, "_python_steps", Counter())
    kernels = [extend_sums, *([_enumerate, accumulate] if n == 6 else [eliminate, lay_out])]
    for kernel in kernels:
        monkeypatch.setattr(kernel, "overloads", {})
    with jit.untimed():
        assert score_draws(model, states).metrics == compiled.metrics
    assert all(0 < jit._python_steps[kernel] <= jit._PYTHON_STEPS for kernel in kernels)
