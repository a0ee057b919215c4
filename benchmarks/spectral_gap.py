"""The exponents of Layden et al.'s three proposals on n = 3 to 8, and one gap at n = 10."""

import time

import numpy as np

from bornbench.experiments import SpectralGap
from bornbench.mrf.hard_families import DenseGlass
from bornbench.samplers import LocalMetropolis, QuantumMcmc, Sampler, UniformMetropolis

SIZES = range(3, 9)


def mean_gap(sampler: Sampler, n: int, instances: int) -> float:
    return SpectralGap(DenseGlass(n), sampler, instances=instances).run().metrics["spectral_gap"]


if __name__ == "__main__":
    for step in 0, 0.8:
        mean_gap(QuantumMcmc(trotter_step=step), 3, 1)
        start = time.process_time()
        gap = mean_gap(QuantumMcmc(trotter_step=step), 10, 1)
        print(f"n = 10, trotter_step = {step}: {gap:.5f} in {time.process_time() - start:.1f} s")
    for sampler in QuantumMcmc(), LocalMetropolis(), UniformMetropolis():
        start = time.process_time()
        k = -np.polyfit(SIZES, np.log2([mean_gap(sampler, n, 100) for n in SIZES]), 1)[0]
        print(f"{type(sampler).__name__}: k = {k:.4f} in {time.process_time() - start:.1f} s")
