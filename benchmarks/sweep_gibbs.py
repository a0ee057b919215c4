"""Gibbs updates per second on one core: sweep_gibbs beside dwave-samplers and thrml.

    python benchmarks/sweep_gibbs.py [part of a model's name ...]

sweep_gibbs is timed through `sample`, so it pays for its set-up and its starts. The peers are timed
on sampling alone: their models, colourings, starts and compiled programs are made beforehand, and
they keep only the last state. thrml gets the fastest JAX generator and XLA settings that we found.
"""

import os
import sys

import networkx
import numpy as np

from bornbench.mrf import MRF, RandomGraph, random_mrf
from bornbench.mrf.pairwise import as_pairwise
from bornbench.samplers.sweep_gibbs import SweepGibbs
from common import best_times, pin_to_one_core, print_table, ratio

TARGETS = {64: 5, 4: 2, 1: 1}  # chains: the least speed-up over the faster peer
OUR_UPDATES, PEER_UPDATES = 10**8, 10**7
MAX_COLOURS = 50  # thrml compiles a step for each: past this it takes minutes, and runs slowly


def spin_glass(edges, draw_couplings):
    couplings = draw_couplings(np.random.default_rng(0), len(edges))
    return MRF.from_pairwise(np.zeros(edges.max() + 1), edges, couplings, spins=True)


def gaussian(scale):
    return lambda rng, count: rng.normal(0, scale, count)


def signs(rng, count):
    return rng.choice([-1.0, 1.0], count)


def edges_of(graph):
    return np.array(networkx.convert_node_labels_to_integers(graph).edges)


MODELS = {
    "erdos_renyi 40": lambda: random_mrf("erdos_renyi", 40),
    "erdos_renyi 200": lambda: random_mrf("erdos_renyi", 200),
    "complete spin glass 200": lambda: spin_glass(
        edges_of(networkx.complete_graph(200)), gaussian(200**-0.5)
    ),
    "spin glass 32 x 32": lambda: spin_glass(RandomGraph("grid", 1024).edges(), gaussian(1)),
    "torus 100 x 8, as G11": lambda: spin_glass(
        edges_of(networkx.grid_2d_graph(100, 8, periodic=True)), signs
    ),
    "6-regular 5,000": lambda: spin_glass(
        edges_of(networkx.random_regular_graph(6, 5000, seed=0)), gaussian(0.4)
    ),
    "grid 100,000": lambda: random_mrf("grid", 100_000),
}


def in_spins(model):
    """(h, edges, J) of log P = sum h s + sum J s s."""
    fields, edges, couplings = as_pairwise(model)
    pull = np.bincount(edges.ravel(), np.repeat(couplings, 2), model.n)
    return fields / 2 + pull / 4, edges, couplings / 4


def dwave_call(model, sweeps):
    """The compiled core of SimulatedAnnealingSampler, without its conversions.

    It runs chains one after another, so one long chain shows it at its best.
    """
    from dwave.samplers.sa.simulated_annealing import simulated_annealing

    fields, edges, couplings = in_spins(model)
    energy = -fields, edges[:, 0], edges[:, 1], -couplings
    starts = np.random.default_rng(0).choice(np.int8([-1, 1]), (1, model.n))
    return lambda: simulated_annealing(1, *energy, sweeps, np.ones(1), 0, starts, False, "Gibbs")


def thrml_calls(model):
    """A function of (chains, sweeps) that gives the call to time, or None."""
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_experimental_ynn_fusion_type=")
    import jax
    from thrml import Block, SamplingSchedule, SpinNode, sample_states
    from thrml.models import IsingEBM, IsingSamplingProgram

    fields, edges, couplings = in_spins(model)
    nodes = [SpinNode() for _ in fields]
    graph = networkx.Graph(edges.tolist())
    if networkx.is_bipartite(graph):
        colours = networkx.bipartite.color(graph)
    else:
        colours = networkx.greedy_color(graph, "DSATUR" if model.n < 1000 else "smallest_last")
    if max(colours.values()) >= MAX_COLOURS:
        return None
    blocks = [
        Block([node for index, node in enumerate(nodes) if colours[index] == colour])
        for colour in set(colours.values())
    ]
    pairs = [(nodes[i], nodes[j]) for i, j in edges]
    ising = IsingEBM(nodes, pairs, *map(jax.numpy.asarray, (fields, couplings, 1.0)))
    program = IsingSamplingProgram(ising, blocks, [])

    def call(chains, sweeps):
        schedule = SamplingSchedule(sweeps, 1, 1)
        run = jax.jit(
            jax.vmap(lambda key, start: sample_states(key, program, schedule, start, [], blocks))
        )
        keys = jax.random.split(jax.random.key(0, impl="philox2x32"), chains)
        rng = np.random.default_rng(0)
        starts = [jax.numpy.asarray(rng.random((chains, len(block))) < 0.5) for block in blocks]
        return lambda: jax.block_until_ready(run(keys, starts))

    return call


def our_call(model, **settings):
    return lambda: SweepGibbs(burn_in=0, **settings).sample(model, np.random.default_rng(0))


def compare(model, chains, thrml_call):
    """Millions of updates a second."""
    per_sweep = chains * model.n
    ours = max(100, OUR_UPDATES // per_sweep)
    dwave = max(300, PEER_UPDATES // model.n)
    thrml = max(10, PEER_UPDATES * chains // max(TARGETS) // per_sweep)
    runs = {
        "last": (ours * per_sweep, our_call(model, chains=chains, draws=1, thin=ours)),
        "every": (ours * per_sweep, our_call(model, chains=chains, draws=ours)),
        "dwave": (dwave * model.n, dwave_call(model, dwave)),
    }
    if thrml_call:
        runs["thrml"] = thrml * per_sweep, thrml_call(chains, thrml)
    times = best_times({name: call for name, (_, call) in runs.items()}, repeats=3)
    return {name: runs[name][0] / seconds / 1e6 for name, seconds in times.items()}


def main(wanted):
    pin_to_one_core()
    rows = {chains: [] for chains in TARGETS}
    for name, build in MODELS.items():
        if wanted and not any(part in name for part in wanted):
            continue
        model = build()
        thrml_call = thrml_calls(model)
        for chains, target in TARGETS.items():
            rate = compare(model, chains, thrml_call)
            peer = max(rate["dwave"], rate.get("thrml", 0))
            rates = [rate.get(key) for key in ("dwave", "thrml", "last", "every")]
            gains = [ratio(rate[key] / peer, target) for key in ("last", "every")]
            rows[chains].append([name, *(value and round(value) for value in rates), *gains])
        print(f"Timed {name}.", file=sys.stderr)
    headers = ["model", "dwave-samplers", "thrml", "last sweep kept", "every sweep kept"]
    for chains, table in rows.items():
        title = f"Millions of updates a second, chains = {chains}"
        print_table(title, [*headers, "speed-up, last", "speed-up, every"], table)


if __name__ == "__main__":
    main(sys.argv[1:])
