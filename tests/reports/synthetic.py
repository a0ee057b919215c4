"""Runs with planted figures."""

import numpy as np

from bornbench.block_metrics import as_metrics
from bornbench.reports import Run

EXACT = {"tau_exact": 1, "spectral_gap": 1}
FAILED = {"converged": 0, "verified": 0, "ess_worst": 1}


def sampler(name, seconds, seed=0, n=10, params=None, **changes):
    """It takes `seconds` for an ESS of 1,000: a device's, if its name starts with q."""
    keys = {"experiment": "ess", "graph": "dense_glass", "n": str(n), "seed": str(seed)}
    metrics = {"converged": 1, "verified": 1, "ess_worst": 1000, "sampling_seconds": seconds}
    metrics |= {"setup_seconds": 0, "updates": 1e5, "n_variables": n}
    if name.startswith("q"):
        keys |= {"qpu": "ideal", "backend": "native"}
        metrics |= {"simulated": 1, "device_seconds": seconds, "sampling_seconds": 1e4}
        metrics |= {"two_qubit_gates": 600, "error_free_chance": 1}
    return Run(name, keys | {"sampler": name} | (params or {}), metrics | changes)


def errored(run, error="Stopped at the time limit of 5 s."):
    return Run(run.name, run.params, {}, error=error, status="FAILED")


def generator(name, rng, loss=0.0, seed=0, likelihood=True, **changes):
    """Its scores are worse by `loss`, and have a standard error of 0.01 once paired."""
    rows = np.random.default_rng(seed).normal(0, 1, 32)  # the test set's luck, common to all
    blocks = {
        score: sign * (loss + rows + rng.normal(0, 0.04, 32))
        for score, sign in (
            ("log_likelihood_test", -1),
            ("mmd2_test", 1),
            ("worst_pattern_error", 1),
        )
        if likelihood or sign > 0
    }
    metrics = {score: values.mean() for score, values in blocks.items()} | as_metrics(blocks, seed)
    metrics |= {"converged": 1, "copy_rate": 0, "test_shots": 500, "n_params": 10}
    metrics["worst_pattern_error_floor"] = -9  # the scores are far above it
    keys = {"experiment": "generative", "data": "blobs", "model": name, "seed": str(seed)}
    return Run(name, keys | ({"qpu": "ideal"} if name.startswith("q") else {}), metrics | changes)


def flow(name, error, seed=0, **changes):
    scores = dict.fromkeys(["pdf_js", "conv_mmd2", "spectrum_error", "structure_error"], error)
    metrics = scores | {"correlation": 1 - error, "stored_params": 4500}
    keys = {"experiment": "turbulence", "data": "kolmogorov", "model": name, "seed": str(seed)}
    return Run(name, keys | ({"qpu": "ideal"} if name.startswith("q") else {}), metrics | changes)


def over_sizes(rng, lines, sizes=(6, 8, 10, 12, 14), seeds=8, spread=0.3):
    """`lines` has each sampler's seconds as a function of n."""
    return [
        sampler(name, seconds(n) * rng.lognormal(0, spread), seed, n)
        for name, seconds in lines.items()
        for n in sizes
        for seed in range(seeds)
    ]
