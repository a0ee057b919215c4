"""ESS and R-hat against ArviZ on one core, then the cost of scoring a very large run."""

import time

import arviz
import numpy as np

from bornbench.metrics import score_draws
from bornbench.metrics.autocorrelation import series_mixing
from bornbench.metrics.indicators import indicators
from bornbench.mrf import random_mrf
from bornbench.samplers.gibbs import Gibbs
from bornbench.samplers.sweep_gibbs import SweepGibbs
from common import best_times, pin_to_one_core, print_table, ratio


def compare(case, ours, values):
    """`ours` returns a Mixing. ArviZ gets its floats ready made, and the same two estimators."""
    floats = values.astype(np.float64)
    data = floats if floats.ndim == 2 else arviz.convert_to_dataset(floats)

    def theirs():
        with np.errstate(invalid="ignore"):
            found = arviz.ess(data, method="mean"), arviz.rhat(data, method="split")
        return found if floats.ndim == 2 else [result["x"].values for result in found]

    seconds = best_times({"ours": ours, "theirs": theirs}, repeats=3)
    mixing, (ess, rhat) = ours(), theirs()
    ess_gap = np.nanmax(np.abs(values.shape[0] * values.shape[1] / mixing.tau / ess - 1))
    rhat_gap = np.nanmax(np.abs(mixing.rhat / rhat - 1))
    speed_up = ratio(seconds["theirs"] / seconds["ours"], 2)
    return case, 1e3 * seconds["ours"], 1e3 * seconds["theirs"], speed_up, ess_gap, rhat_gap


def comparisons(rng):
    for n, sampler in [
        (12, Gibbs()),
        (12, Gibbs(draws=300_000)),
        (50, Gibbs()),
        (1000, SweepGibbs()),
        (100, SweepGibbs(chains=64)),
    ]:
        model = random_mrf("grid", n)
        states = sampler.sample(model, rng).states
        case = f"{type(sampler).__name__}, {sampler.chains} x {sampler.draws:,} x {n:,}"
        weights = states.sum(axis=2)
        yield compare(f"{case}: Hamming weight", lambda w=weights: series_mixing(w), weights)
        yield compare(
            f"{case}: every variable",
            lambda m=model, s=states: indicators(m.cardinalities, s).mixing,
            states,
        )


def whole_scores(rng):
    small = random_mrf("chain", 30)
    score_draws(small, Gibbs().sample(small, rng).states)
    fast = SweepGibbs().sample(random_mrf("chain", 1000), rng).states
    # Holding each draw for 100 steps makes every variable slow, the dearest case to score.
    slow = np.repeat(fast[:, :30], 100, axis=1)
    for n in 10_000, 100_000:
        model = random_mrf("chain", n)
        for name, tile in ("fast", fast), ("slow", slow):
            states = np.tile(tile, n // 1000)
            start = time.process_time()
            score_draws(model, states)
            yield n, name, time.process_time() - start


if __name__ == "__main__":
    pin_to_one_core()
    rng = np.random.default_rng(0)
    headers = ["draws", "bornbench ms", "ArviZ ms", "speed-up", "ESS gap", "R-hat gap"]
    print_table("ESS and R-hat; gaps are the largest relative ones", headers, comparisons(rng))
    headers = ["variables", "mixing", "seconds"]
    print_table("score_draws on 4 x 3,000 draws, truth included", headers, whole_scores(rng))
