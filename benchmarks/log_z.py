"""ln Z and population annealing: how true their errors are, and the time against ferrotherm.

python benchmarks/log_z.py [coverage] [ess] [speed]
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import default_rng

from bornbench.metrics import score_draws
from bornbench.mrf import MRF, hard_mrf, log_partition, random_mrf, solve
from bornbench.mrf.pairwise import as_pairwise
from bornbench.samplers import AdaptiveTempering, PopulationAnnealing
from common import pin_to_one_core, print_table, ratio

SAMPLERS = {
    "population_annealing": PopulationAnnealing(),
    "adaptive_tempering": AdaptiveTempering(),
}
SEEDS, DEFAULT_TARGET = 100, 0.05
ERROR = 0.025  # about what the default keys reach, so our times need little scaling
PEER_RUNS = 10
# The best of a wider search on the 16 x 16 lattices, each at about 50,000 sweeps.
PEER: dict[str, Callable[[Any], float]] = {
    "population_anneal": lambda sim: sim.population_anneal(64, 1, 1.0, 800).ln_z,
    "ln_z_ais": lambda sim: sim.ln_z_ais(1.0, 3200, 1, 8),
    "ln_z_bar": lambda sim: sim.ln_z_bar(1.0, 32, 100, 1200)[0],
    "ln_z_ti": lambda sim: sim.ln_z_ti(1.0, 32, 100, 1200)[0],
}


def hard_core(seed: int) -> MRF:
    """No two neighbours on a 5 x 5 grid are both 1."""
    fields = [([v], [0, field]) for v, field in enumerate(default_rng(seed).normal(1, 1, 25))]
    zeros = [(edge, [0, 0, 0, -np.inf]) for edge in random_mrf("grid", 25).edges]
    return MRF.from_factors([2] * 25, fields + zeros)


SMALL: dict[str, Callable[[int], MRF]] = {
    "ea2d n=64": lambda seed: hard_mrf("ea2d", 64, seed),
    "ferromagnet n=64": lambda _: hard_mrf("ferromagnet", 64),
    "sk n=20": lambda seed: hard_mrf("sk", 20, seed),
    "wishart n=20": lambda seed: hard_mrf("wishart", 20, seed),
    "potts n=9": lambda _: hard_mrf("potts", 9),
    "hard core n=25": hard_core,
}


def coverage() -> None:
    rows = []
    for label, build in SMALL.items():
        cases = [(model := build(seed), log_partition(model)) for seed in range(SEEDS)]
        for name, sampler in SAMPLERS.items():
            if build is hard_core and name == "adaptive_tempering":
                continue
            scores, errors = [], []
            for seed, (model, exact) in enumerate(cases):
                found = sampler.estimate_log_z(model, default_rng([1, seed]), DEFAULT_TARGET)
                scores.append((found.log_z - exact) / found.se)
                errors.append(found.se)
            counts = np.abs(scores) < 1.96, np.isnan(scores), np.greater(errors, DEFAULT_TARGET)
            moments = np.nanmean(scores), np.nanstd(scores)
            rows.append([label, name, *np.sum(counts, axis=1).tolist(), *moments])
    headers = ["model", "sampler", "held", "failed", "over target", "mean z", "spread of z"]
    print_table(f"95% intervals over {SEEDS} seeds", headers, rows)


def ess() -> None:
    rows = []
    for label in "ea2d n=64", "ferromagnet n=64", "sk n=20", "wishart n=20":
        model, rng = SMALL[label](0), default_rng(0)
        draw, exact = PopulationAnnealing().prepare(model, rng), solve(model).marginals[:, 1]
        runs = [draw(rng).states for _ in range(SEEDS)]
        scores = [score_draws(model, states).metrics for states in runs[:10]]
        weights = np.sum(runs, axis=3)
        true = weights.var() / np.mean((weights.mean(axis=(1, 2)) - exact.sum()) ** 2)
        by_variable = exact * (1 - exact) / np.square(np.mean(runs, (1, 2)) - exact).mean(axis=0)
        stated = [np.mean([score[key] for score in scores]) for key in ("ess", "ess_worst")]
        rows.append([label, *map(round, (stated[0], true, stated[1], by_variable.min()))])
    headers = ["model", "ess", "from the spread", "ess_worst", "worst variable, from the spread"]
    print_table(f"Population annealing's ESS, against the spread of {SEEDS} runs", headers, rows)


def peer_seconds(model: MRF, estimate: Callable[[Any], float]) -> float:
    """Scaled to ERROR by the variance of short runs. Their bias is forgiven."""
    import ferrotherm

    terms = as_pairwise(model)
    couplings = list(zip(*terms.edges.T, terms.couplings / 4, strict=True))  # of spins
    sims = [
        ferrotherm.Model(model.n).couple_many(couplings).build(1.0, k) for k in range(PEER_RUNS)
    ]
    start = time.process_time()
    variance = np.var([estimate(sim) for sim in sims], ddof=1)
    return (time.process_time() - start) / PEER_RUNS * variance / ERROR**2


def speed() -> None:
    rows = []
    for label, model, exact in [
        ("ferromagnet", hard_mrf("ferromagnet", 1024), 952.64807955),
        ("ea2d, beta 1", hard_mrf("ea2d", 1024, beta=1), 1437.29413824),
    ]:
        peer, method = min((peer_seconds(model, run), method) for method, run in PEER.items())
        for name, sampler in SAMPLERS.items():
            sampler.estimate_log_z(hard_mrf("ferromagnet", 64), default_rng(0))
            start = time.process_time()
            found = sampler.estimate_log_z(model, default_rng(0), DEFAULT_TARGET)
            seconds = time.process_time() - start
            scaled = seconds * (found.se / ERROR) ** 2
            ours = [found.log_z - exact, found.se, seconds, scaled]
            rows.append([label, name, *ours, peer, method, ratio(peer / scaled, 10)])
    headers = [
        "model",
        "sampler",
        "error",
        "log_z_se",
        "s",
        f"s to {ERROR}",
        "ferrotherm",
        "by",
        "",
    ]
    print_table("n = 1,024 with default keys, pilots included", headers, rows)


if __name__ == "__main__":
    pin_to_one_core()
    for part in coverage, ess, speed:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
