"""Exact inference beside dwave-samplers, pyAgrum and opt_einsum, on one core.

Each time runs from a model in the tool's own form to the answer, and includes the search for an
order. Set BORNBENCH_PUBLIC_DATA to add the models in its uai/ folder.

A second table times the models with no field, which are too wide for any of the peers.
"""

import os
import time
from functools import partial
from pathlib import Path

import dimod
import numpy as np
import opt_einsum
import pyagrum
from dwave.samplers import TreeDecompositionSampler
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from bornbench.mrf import planar, random_mrf, solve_zero_field
from bornbench.mrf.exact import log_partition, solve
from bornbench.mrf.files import read_mrf
from bornbench.mrf.hard_families import hard_mrf

DRAWS = 12_000
GENERATED = [("erdos_renyi", 12), ("erdos_renyi", 24), ("erdos_renyi", 30), ("grid", 196)]
GENERATED += [("chain", 1000)]
PUBLIC = ["Grids_12", "CSP_12", "Promedus_24", "Segmentation_11"]
ZERO_FIELD = [("ea2d", 32**2), ("ea2d", 100**2), ("ea2d", 316**2), ("ferromagnet", 1000**2)]


def ours(model):
    rng = np.random.default_rng(0)

    def fresh():
        vars(model).pop("edges", None)  # cached by the run before
        return model

    return {
        "ln Z": lambda: log_partition(fresh()),
        "marginals": lambda: solve(fresh()).marginals[:, 1],
        "draws": lambda: solve(fresh()).sample(DRAWS, rng),
    }


def dwave(model):
    if not model.is_binary or np.diff(model.scope_offsets).max() > 2 or model.evidence:
        return {}
    bqm = dimod.BinaryQuadraticModel(model.n, "BINARY")
    for scope, table in model.factors():
        energy = -table.ravel()
        bqm.offset += energy[0]
        bqm.add_linear(scope[-1], energy[1] - energy[0])
        if len(scope) == 2:
            bqm.add_linear(scope[0], energy[2] - energy[0])
            bqm.add_quadratic(*scope, energy[3] - energy[2] - energy[1] + energy[0])
    sample = partial(TreeDecompositionSampler().sample, bqm, beta=1.0, seed=0)

    def marginals():
        found = sample(marginals=True).info["variable_marginals"]
        return [found[variable] for variable in range(model.n)]

    return {
        "ln Z": lambda: sample(marginals=False).info["log_partition_function"],
        "marginals": marginals,
        "draws": lambda: sample(num_reads=DRAWS, marginals=False),
    }


def agrum(model):
    field = pyagrum.MarkovRandomField()
    for variable, states in enumerate(model.cardinalities.tolist()):
        field.add(f"x{variable}", states)
    merged = {}
    for scope, table in model.factors():
        if scope:
            key = tuple(sorted(scope))
            merged[key] = merged.get(key, 0) + table.transpose(np.argsort(scope))
    for scope, table in merged.items():
        factor = field.addFactor([f"x{variable}" for variable in scope])
        axes = [scope.index(int(name[1:])) for name in reversed(factor.names)]
        factor.fillWith(np.exp(table - table.max()).transpose(axes).ravel().tolist())

    def marginals():
        inference = pyagrum.ShaferShenoyMRFInference(field)
        inference.setNumberOfThreads(1)
        inference.makeInference()
        return [inference.posterior(variable)[1] for variable in range(model.n)]

    return {"marginals": marginals}


def einsum(model):
    operands, shift = [], 0.0
    for scope, table in model.factors():
        operands += [np.exp(table - table.max()), list(scope)]
        shift += table.max()
    return {"ln Z": lambda: shift + np.log(opt_einsum.contract(*operands, [], optimize="greedy"))}


def seconds(work):
    """The best of up to 20 runs in about half a second, and the answer."""
    times = []
    while len(times) < 20 and sum(times) < 0.5:
        start = time.process_time()
        answer = work()
        times.append(time.process_time() - start)
    return min(times), answer


def compare(name, model):
    peers = {"dwave-samplers": dwave(model), "pyAgrum": agrum(model), "opt_einsum": einsum(model)}
    for task, work in ours(model).items():
        work()
        own, expected = seconds(work)
        times = {}
        for peer, tasks in peers.items():
            if task in tasks:
                taken, answer = seconds(tasks[task])
                if task == "draws" or np.allclose(answer, expected, atol=1e-6):
                    times[peer] = taken
                else:
                    print(f"{peer} gives another answer for {task} of {name}; left out.")
        if times:
            best = min(times, key=times.get)
            yield name, task, 1e3 * own, best, 1e3 * times[best], times[best] / own


def zero_field(family, n):
    model = hard_mrf(family, n)

    def work():
        planar._dissection.cache_clear()  # so that each run finds its own embedding
        return solve_zero_field(model)

    taken, solution = seconds(work)
    return f"{family} {n}", taken, solution.error


def main():
    models = {f"{family} {n}": random_mrf(family, n) for family, n in GENERATED}
    if folder := os.environ.get("BORNBENCH_PUBLIC_DATA"):
        models |= {name: read_mrf(Path(folder, "uai", f"{name}.uai")) for name in PUBLIC}
    with threadpool_limits(1):
        rows = [row for name, model in models.items() for row in compare(name, model)]
    print(tabulate(rows, ["model", "task", "ms", "fastest peer", "ms", "ratio"], floatfmt=".2f"))
    solve_zero_field(hard_mrf("ea2d", 16))  # compiles
    rows = [zero_field(family, n) for family, n in ZERO_FIELD]
    print(tabulate(rows, ["model", "s for ln Z and correlations", "error"], floatfmt=".2g"))


if __name__ == "__main__":
    main()
