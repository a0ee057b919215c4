import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import simpson, solve_ivp

from bornbench.errors import InputError
from bornbench.fields import kolmogorov
from bornbench.fields.cache import cached
from bornbench.fields.kolmogorov import Kolmogorov
from bornbench.fields.navier_stokes import Flow

N = 32
Y, X = np.mgrid[:N, :N] * 2 * np.pi / N
KY, KX = np.meshgrid(*2 * [np.fft.fftfreq(N, 1 / N)], indexing="ij")
K2 = KX**2 + KY**2
KEPT = np.maximum(abs(KX), abs(KY)) < N / 3


def filtered(field, factor):
    return np.fft.ifft2(np.fft.fft2(field) * factor).real


def velocity(vorticity):
    stream = filtered(vorticity, 1 / np.maximum(K2, 1))
    return filtered(stream, 1j * KY), filtered(stream, -1j * KX)


def eddies():
    return filtered(np.random.default_rng(0).normal(0, 8, (N, N)), (K2 > 0) & (K2 < 40))


@pytest.fixture
def small(tmp_path):
    return Kolmogorov(frames=5, spin_up=10, grid=32, size=16, cache_dir=tmp_path / "cache")


def test_taylor_green_vortex_decays_exactly():
    start = 13 * np.sin(2 * X) * np.sin(3 * Y)
    flow = Flow(start, 0 * X, viscosity=0.02, drag=0.1, dt=0.01)
    for _ in range(100):
        flow.step()
    decay = np.exp(-13 * 0.02 - 0.1)
    speed = np.hypot(3 * np.sin(2 * X) * np.cos(3 * Y), 2 * np.cos(2 * X) * np.sin(3 * Y))
    np.testing.assert_allclose(flow.vorticity(), start * decay, atol=1e-11)
    np.testing.assert_allclose(flow.speed(), speed * decay, atol=1e-11)


def test_matches_the_textbook_form_under_an_adaptive_integrator():
    forcing = -4 * np.cos(4 * Y)

    def slope(_, flat):
        w = flat.reshape(N, N)
        u, v = velocity(w)
        advection = filtered(u * filtered(w, 1j * KX) + v * filtered(w, 1j * KY), KEPT)
        return (forcing - advection - filtered(w, 0.01 * K2 + 0.1)).ravel()

    exact = solve_ivp(slope, (0, 0.5), eddies().ravel(), "DOP853", rtol=1e-11, atol=1e-11).y[:, -1]
    errors = []
    for steps in 25, 50:
        flow = Flow(eddies(), forcing, 0.01, 0.1, 0.5 / steps)
        for _ in range(steps):
            flow.step()
        errors.append(abs(flow.vorticity().ravel() - exact).max())
    assert errors[1] < 1e-5
    assert errors[0] / errors[1] == pytest.approx(16, rel=0.1)


def test_energy_changes_by_work_less_dissipation():
    flow = Flow(eddies(), -4 * np.cos(4 * Y), 0.01, 0.1, 0.005)
    energies, rates = [], []
    for _ in range(201):
        energies.append(np.mean(flow.speed() ** 2) / 2)
        work = np.mean(velocity(flow.vorticity())[0] * np.sin(4 * Y))
        rates.append(work - 0.01 * np.mean(flow.vorticity() ** 2) - 0.2 * energies[-1])
        flow.step()
    assert energies[-1] - energies[0] == pytest.approx(simpson(rates, dx=0.005), rel=1e-6)


def test_frames_are_block_means_at_the_stated_steps(small):
    fine = replace(small, size=32, frames=10).solve()
    coarse = replace(small, steps_per_frame=2).solve()
    np.testing.assert_allclose(coarse, fine[1::2].reshape(5, 16, 2, 16, 2).mean((2, 4)), 1e-6)


def test_a_blow_up_names_a_fix_and_is_not_cached(small):
    with pytest.raises(InputError, match=r"data\.dt=0\.5 data\.spin_up=20"):
        replace(small, dt=1.0).load()
    assert not list(small.cache_dir.glob("*.npz"))


def test_the_cache_follows_settings_and_source(small, monkeypatch):
    first = small.load().values
    assert not np.allclose(replace(small, flow_seed=1).load().values, first)
    monkeypatch.setattr(Kolmogorov, "solve", lambda self: np.zeros((1, 1, 1)))
    np.testing.assert_array_equal(small.load().values, first)
    monkeypatch.setattr(kolmogorov, "_SOURCES", ("kolmogorov.py", "series.py"))
    assert small.load().values.size == 1


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:900], lambda b: b[:900] + b"oops" + b[904:]]
)
def test_a_damaged_cache_is_recomputed(small, damage):
    first = small.load().values
    (path,) = small.cache_dir.glob("*.npz")
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(small.load().values, first)


def test_parallel_jobs_compute_once(tmp_path):
    calls = []

    def compute():
        calls.append(time.sleep(0.1))
        return np.arange(3)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: cached(tmp_path / "a.npz", compute).tolist(), range(4)))
    assert results == 4 * [[0, 1, 2]]
    assert len(calls) == 1


def test_an_unwritable_cache_names_its_key(small):
    small.cache_dir.write_text("in the way")
    with pytest.raises(InputError, match=r"data\.cache_dir"):
        small.load()


@pytest.mark.parametrize(
    "bad", [{"dt": 0}, {"size": 48}, {"grid": 4096}, {"frames": 10**7}, {"spin_up": 10**9}]
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(InputError):
        Kolmogorov(**bad)
