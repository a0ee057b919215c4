"""How the time of each sampler, inference method and model reader grows with ten times the size.

    python benchmarks/scaling.py [part of a task's or model's name ...]

Growth is the ratio of the two times, so 10 is linear. A chain makes as many passes over the larger
model; each step of block_gibbs on `hubs` reads all of a hub's factors, so expect 100 there.
Set BORNBENCH_PUBLIC_DATA to add models from its uai/ and ising/ folders, each alone and as ten
copies side by side.
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from numba.core import event

from bornbench import samplers
from bornbench.errors import InputError
from bornbench.mrf import MRF, RandomGraph, log_partition, random_mrf, read_mrf, solve
from bornbench.mrf.belief_propagation import loopy_bp
from bornbench.mrf.mean_field import mean_field
from common import best_times, pin_to_one_core, print_table

USUAL = 400
PUBLIC = ["uai/Pedigree_11.uai", "uai/CSP_12.uai", "uai/Promedus_24.uai", "ising/G11.txt"]


def with_tables(sizes, scopes, scale=0.5):
    """A random table on each variable, then on each scope."""
    rng, sizes = np.random.default_rng(1), np.asarray(sizes)
    scopes = [*np.arange(len(sizes))[:, None], *scopes]
    return MRF.from_factors(sizes, [(s, rng.normal(0, scale, sizes[list(s)])) for s in scopes])


def potts(n, states=4):
    return with_tables([states] * n, RandomGraph("grid", n).edges())


def triples(n):
    """Factors of three binary variables within 8 places of each other."""
    rng = np.random.default_rng(2)
    scopes = [first + np.append(0, 1 + rng.choice(7, 2, replace=False)) for first in range(n - 7)]
    return with_tables([2] * n, scopes)


def hubs(n):
    """Every variable is tied to one or two of three hubs."""
    pairs = [(hub, leaf) for leaf in range(3, n) for hub in {leaf % 3, leaf // 3 % 3}]
    return with_tables([2] * n, pairs)


def observed_strip(n):
    """A strip 4 wide, of 2 to 6 states, with every seventh variable observed."""
    pairs = [(i, i + step) for step in (1, 4) for i in range(n - step)]
    return with_tables(2 + np.arange(n) % 5, pairs).given(dict.fromkeys(range(0, n, 7), 1))


def copies(path, n):
    model, count = read_mrf(path), n // USUAL
    shifts = range(0, count * model.n, model.n)
    factors = [(np.add(s, shift), t) for shift in shifts for s, t in model.factors() if s]
    evidence = {v + shift: state for shift in shifts for v, state in model.evidence.items()}
    return MRF.from_factors(np.tile(model.cardinalities, count), factors).given(evidence)


def sampling(kind, **settings):
    return lambda model: kind(**settings).sample(model, np.random.default_rng(0))


def random_scan(kind, passes):
    return lambda model: sampling(kind, burn_in=0, draws=passes, thin=model.n)(model)


TASKS = {
    "gibbs": random_scan(samplers.Gibbs, 20),
    "block_gibbs": random_scan(samplers.BlockGibbs, 1),
    "sweep_gibbs": sampling(samplers.SweepGibbs, burn_in=0, draws=20),
    "tuned_block_gibbs": sampling(samplers.TunedBlockGibbs, burn_in=0, draws=10),
    "parallel_tempering": sampling(samplers.ParallelTempering, burn_in=0, draws=5),
    "junction_tree": sampling(samplers.JunctionTree, draws=250),
    "ln Z": log_partition,
    "marginals": lambda model: solve(model).marginals,
    "mean_field": lambda model: mean_field(model, np.random.default_rng(0), restarts=4),
    "loopy_bp": partial(loopy_bp, steps=30),
}
# Exact inference grows with the width, so its models must keep theirs.
EXACT = {"junction_tree", "ln Z", "marginals"}
WIDE = {"potts", "CSP_12.uai", "Pedigree_11.uai", "G11.txt"}


def write_uai(model, path):
    factors = list(model.factors())
    lines = [["MARKOV"], [model.n], model.cardinalities, [len(factors)]]
    lines += [[len(scope), *scope] for scope, _ in factors]
    lines += [[table.size, *np.exp(table).ravel()] for _, table in factors]
    path.write_text("\n".join(" ".join(map(str, line)) for line in lines))


def write_edges(n, path, title, base, separator):
    edges = RandomGraph("grid", n).edges() + base
    rows = np.column_stack([edges, np.random.default_rng(0).normal(size=len(edges))])
    header = title.format(n=n, m=len(edges))
    np.savetxt(path, rows, ["%d", "%d", "%.6f"], separator, header=header, comments="")


WRITERS = {
    "potts.uai": lambda n, path: write_uai(potts(n), path),
    "triples.uai": lambda n, path: write_uai(triples(n), path),
    "gset.txt": partial(write_edges, title="{n} {m}", base=1, separator=" "),
    "dimod.coo": partial(write_edges, title="# vartype=SPIN", base=0, separator=" "),
    "table.csv": partial(write_edges, title="# vartype=SPIN\ni,j,J", base=0, separator=","),
    "qbsolv.qubo": partial(write_edges, title="p qubo 0 {n} 0 {m}", base=0, separator=" "),
}


def cpu_seconds(work):
    """Of one call, or of a second if the first had to load a kernel that smaller models spare."""
    with event.install_recorder("numba:compiler_lock") as loading:
        start = time.process_time()
        work()
        seconds = time.process_time() - start
    return best_times({"": work}, repeats=1)[""] if loading.buffer else seconds


def row(task, name, work, inputs):
    try:
        usual = best_times({task: partial(work, inputs[0])}, repeats=1)[task]
        large = cpu_seconds(partial(work, inputs[1]))
    except InputError:
        return [task, name, None, None, "refused"]
    return [task, name, 1e3 * usual, 1e3 * large, f"{large / usual:.1f}"]


def rows(is_wanted):
    builders = {build.__name__: build for build in (potts, triples, hubs, observed_strip)}
    if folder := os.environ.get("BORNBENCH_PUBLIC_DATA"):
        builders |= {Path(file).name: partial(copies, Path(folder, file)) for file in PUBLIC}
    for name, build in builders.items():
        models = [build(USUAL), build(10 * USUAL)]
        for task, work in TASKS.items():
            if is_wanted(task, name) and not (task in EXACT and name in WIDE):
                yield row(task, name, work, models)
    for build in triples, hubs:
        if is_wanted("mps", name := f"{build.__name__}, 40 and 400 variables"):
            yield row("mps", name, sampling(samplers.MpsSampler, chi=8), [build(40), build(400)])
    for task, kind in ("inverse_cdf", samplers.InverseCdf), ("amplitude", samplers.Amplitude):
        if is_wanted(task, name := "clique tables, 2^17 and 2^20 states"):
            models = [random_mrf("erdos_renyi", n, 1, "clique_table") for n in (17, 20)]
            yield row(task, name, sampling(kind), models)
    with tempfile.TemporaryDirectory() as scratch:
        for name, write in WRITERS.items():
            if is_wanted("read", name):
                paths = {n: Path(scratch, f"{n}-{name}") for n in (5 * USUAL, 50 * USUAL)}
                for n, path in paths.items():
                    write(n, path)
                yield row("read", name, read_mrf, list(paths.values()))


def main(wanted):
    pin_to_one_core()
    table = rows(lambda *names: not wanted or any(part in " ".join(names) for part in wanted))
    headers = ["task", "model", "usual, ms", "ten times, ms", "growth"]
    print_table(f"CPU time at {USUAL} variables, or {5 * USUAL} to read", headers, sorted(table))


if __name__ == "__main__":
    main(sys.argv[1:])
