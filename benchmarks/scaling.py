"""How the time of each sampler, inference method, check and reader grows with ten times the size.

    python benchmarks/scaling.py [part of a task's or model's name ...]

Growth is the ratio of the two times, so 10 is linear. A method that lists states, or rejects them,
gets about ten times as many. A chain makes as many passes over the larger model; each step of
block_gibbs on `hubs` reads all of a hub's factors, so expect 100 there.
Set BORNBENCH_PUBLIC_DATA to add models from its uai/ and ising/ folders, each alone and as ten
copies side by side.
"""

import json
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from numba.core import event

from bornbench import samplers
from bornbench.backends import CalibratedQpu, device_cost
from bornbench.errors import InputError
from bornbench.formats import networks, programs
from bornbench.metrics import score_draws
from bornbench.metrics.spectral_gap import spectral_gap
from bornbench.mrf import MRF, RandomGraph, hard_mrf, log_partition, random_mrf, read_mrf, solve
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


def small_world(n, scale=0.4):
    """A binary ring with n / 2 random chords."""
    chords = np.random.default_rng(3).permutation(n)[: n - n % 2].reshape(-1, 2)
    return with_tables([2] * n, [*((i, (i + 1) % n) for i in range(n)), *chords], scale)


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
    "local_metropolis": random_scan(samplers.LocalMetropolis, 20),
    "uniform_metropolis": sampling(samplers.UniformMetropolis, burn_in=0, draws=20),
    "junction_tree": sampling(samplers.JunctionTree, draws=250),
    "ln Z": log_partition,
    "marginals": lambda model: solve(model).marginals,
    "mean_field": lambda model: mean_field(model, np.random.default_rng(0), restarts=4),
    "loopy_bp": partial(loopy_bp, steps=30),
}
ANNEALERS = {
    "adaptive_tempering": samplers.AdaptiveTempering,
    "population_annealing": samplers.PopulationAnnealing,
}
GAPS = [
    ("local_metropolis", samplers.LocalMetropolis, (9, 12)),
    ("uniform_metropolis", samplers.UniformMetropolis, (9, 12)),
    ("quantum_mcmc", samplers.QuantumMcmc, (6, 9)),
]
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


def write_bqpjson(n, path):
    bqm = small_world(n).to_bqm()
    document = {"variable_ids": [*range(n)], "variable_domain": "spin", "scale": 1, "offset": 0}
    fields = [{"id": i, "coeff": h} for i, h in bqm.linear.items()]
    pairs = [{"id_head": i, "id_tail": j, "coeff": w} for (i, j), w in bqm.quadratic.items()]
    path.write_text(json.dumps(document | {"linear_terms": fields, "quadratic_terms": pairs}))


def write_bif(n, path):
    """Of n / 20 variables in a chain."""
    lines = ["network chain {\n}"]
    lines += [f"variable v{i} {{\n type discrete [ 2 ] {{ a, b }};\n}}" for i in range(n // 20)]
    lines += ["probability ( v0 ) {\n table 0.5, 0.5;\n}"]
    rows = "{\n (a) 0.3, 0.7;\n (b) 0.6, 0.4;\n}"
    lines += [f"probability ( v{i + 1} | v{i} ) {rows}" for i in range(n // 20 - 1)]
    path.write_text("\n".join(lines))


def dimod_json(saved, path):
    path.write_text(json.dumps(saved.to_serializable()))
    return path


WRITERS = {
    "dimod.bqm": lambda n, path: path.write_bytes(small_world(n).to_bqm().to_file().read()),
    "dimod.json": lambda n, path: dimod_json(small_world(n).to_bqm(), path),
    "bqp.json": write_bqpjson,
    "chain.bif": write_bif,
    "potts.uai": lambda n, path: write_uai(potts(n), path),
    "triples.uai": lambda n, path: write_uai(triples(n), path),
    "gset.txt": partial(write_edges, title="{n} {m}", base=1, separator=" "),
    "dimod.coo": partial(write_edges, title="# vartype=SPIN", base=0, separator=" "),
    "table.csv": partial(write_edges, title="# vartype=SPIN\ni,j,J", base=0, separator=","),
    "qbsolv.qubo": partial(write_edges, title="p qubo 0 {n} 0 {m}", base=0, separator=" "),
}


def drawn(n, draws=3000):
    model = small_world(n)
    return model, sampling(samplers.SweepGibbs, draws=draws)(model)


def sample_set_file(folder, reads):
    model, draws = drawn(100, reads // 4)
    return model, dimod_json(draws.to_sample_set(model), folder / f"{reads}.json")


def circuit_file(folder, kind, layers):
    """The sampler of a file of QAOA layers on 12 qubits."""
    from qiskit import QuantumCircuit, qasm2, qasm3, qpy

    circuit, path = QuantumCircuit(12), folder / f"{layers}.{kind}"
    circuit.h(range(12))
    for angle in np.linspace(0.1, 0.9, layers):
        circuit.rzz(angle, *small_world(12).edges.T.tolist())
        circuit.rx(angle, range(12))
    with path.open("wb" if kind == "qpy" else "w") as file:
        {"qasm2": qasm2, "qasm3": qasm3, "qpy": qpy}[kind].dump(circuit, file)
    return samplers.CircuitFile(path=path)


def other_cases(folder):
    """Each is a task, its input's name, the work, the input of a given size, and two sizes."""
    rng, world, mild = np.random.default_rng, small_world, partial(small_world, scale=0.1)
    for build in triples, hubs:
        yield "mps", build.__name__, sampling(samplers.MpsSampler, chi=8), build, (40, 400)
    tables = partial(random_mrf, "erdos_renyi", seed=1, potentials="clique_table")
    yield "inverse_cdf", "clique tables", sampling(samplers.InverseCdf), tables, (17, 20)
    yield "amplitude", "clique tables", sampling(samplers.Amplitude), tables, (17, 20)
    for task, kind in ANNEALERS.items():
        for build in world, triples:
            yield task, build.__name__, sampling(kind), build, (30, 300)
        log_z = partial(kind().estimate_log_z, rng=rng(0), target_se=0.05)
        yield f"log_z by {task}", "small_world", log_z, world, (30, 300)
    yield "swendsen_wang", "small_world", sampling(samplers.SwendsenWang), world, (100, 1000)
    yield "dimod", "small_world", sampling(samplers.DimodSampler, draws=100), world, (100, 1000)
    yield "rejection", "small_world", sampling(samplers.Rejection), mild, (11, 24)
    yield "qcgm", "small_world", sampling(samplers.Qcgm), mild, (11, 24)
    quantum = sampling(samplers.QuantumMcmc, burn_in=0, draws=250, trotter_step=0.8)
    yield "quantum_mcmc", "small_world", quantum, world, (11, 14)
    yield "quantum_mcmc", "small_world, in groups", quantum, world, (100, 1000)
    yield "hybrid", "small_world", sampling(samplers.Hybrid), world, (9, 12)
    by_mps = sampling(samplers.Hybrid, proposal="mps", chi=8)
    yield "hybrid by mps", "triples", by_mps, triples, (20, 200)
    for task, kind, sizes in GAPS:

        def gap(model, kind=kind):
            return spectral_gap(kind().transitions(model, rng(0)))

        yield f"spectral_gap of {task}", "small_world", gap, world, sizes
    for family in "sk", "dense_glass", "wishart":
        yield "build", family, partial(hard_mrf, family), int, (300, 950)
    for family in "ea2d", "ea3d", "ferromagnet", "potts", "heavy_hex":
        yield "build", family, partial(hard_mrf, family), int, (4096, 46656)

    def score(case):
        return score_draws(case[0], case[1].states)

    yield "score_draws", "small_world", score, drawn, (200, 2000)
    yield "score_draws", "draws a chain", score, partial(drawn, 200), (3000, 30000)
    sets = partial(sample_set_file, folder)
    yield "score_file", "reads of dimod", lambda c: samplers.score_file(*c), sets, (10**4, 10**5)
    shoot = partial(samplers.Sampler.sample, model=world(12), rng=rng(0))
    for kind in "qasm2", "qasm3", "qpy":
        yield "circuit", f"layers of {kind}", shoot, partial(circuit_file, folder, kind), (5, 50)
    on_fez = partial(device_cost, qpu=CalibratedQpu(name="fez"))

    def uses(layers):
        return shoot(circuit_file(folder, "qpy", layers)).circuits

    yield "cost on fez", "layers of QAOA", on_fez, uses, (5, 50)
    for name, write in WRITERS.items():

        def written(n, name=name, write=write):
            write(n, path := folder / f"{n}-{name}")
            return path

        yield "read", name, read_mrf, written, (5 * USUAL, 50 * USUAL)


def cpu_seconds(work):
    """Of one call, or of a second if the first had to load a kernel that smaller models spare."""
    with event.install_recorder("numba:compiler_lock") as loading:
        start = time.process_time()
        work()
        seconds = time.process_time() - start
    return best_times({"": work}, repeats=1)[""] if loading.buffer else seconds


def afresh(work, given):
    """The slow parsers remember their last few files."""
    networks._parsed.cache_clear()
    programs._from_qasm.cache_clear()
    work(given)


def row(task, name, work, inputs):
    try:
        usual = best_times({task: partial(afresh, work, inputs[0])}, repeats=1)[task]
        large = cpu_seconds(partial(afresh, work, inputs[1]))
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
    with tempfile.TemporaryDirectory() as folder:
        for task, name, work, build, sizes in other_cases(Path(folder)):
            if is_wanted(task, name):
                name = "{}, {:,} and {:,}".format(name, *sizes)
                yield row(task, name, work, list(map(build, sizes)))


def main(wanted):
    pin_to_one_core()
    table = rows(lambda *names: not wanted or any(part in " ".join(names) for part in wanted))
    headers = ["task", "model", "usual, ms", "ten times, ms", "growth"]
    print_table(f"CPU time at {USUAL} variables, or as stated", headers, sorted(table))


if __name__ == "__main__":
    main(sys.argv[1:])
