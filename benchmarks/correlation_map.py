"""The correlation map: speed against SciPy and scikit-learn, and its rate of false alarms.

Given files of bitstrings as arguments, it times the placing of each instead.
"""

import resource
import sys
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from bornbench.data import Bits
from bornbench.data.files import read_bits
from bornbench.metrics.cci import cci
from bornbench.metrics.placement import place, verdict
from bornbench.metrics.qcli import divergence_from_binomial, qcli, shares_from_distances
from common import best_times, pin_to_one_core, print_table, ratio

ALARMS = "promising", "spectrum_differs", "pairs_dependent", "beyond_tree"


def scipy_qcli(rows: np.ndarray) -> float:
    """SciPy's pair distances, with the Krawtchouk step given free."""
    n = rows.shape[1]
    distances = np.rint(pdist(rows.view(bool), "hamming") * n).astype(int)
    histogram = 2.0 * np.bincount(distances, minlength=n + 1)
    histogram[0] += len(rows)
    return divergence_from_binomial(shares_from_distances(histogram))


def sklearn_cci(rows: np.ndarray) -> float:
    graph = nx.Graph()
    for i, j in combinations(range(rows.shape[1]), 2):
        graph.add_edge(i, j, weight=mutual_info_score(rows[:, i], rows[:, j]))
    joint = entropy(np.unique(rows, axis=0, return_counts=True)[1])
    total = entropy([rows.mean(0), 1 - rows.mean(0)]).sum() - joint
    return float(1 - nx.maximum_spanning_tree(graph).size("weight") / total)


def speed() -> None:
    rng, table = np.random.default_rng(0), []
    for ours, peer, sizes in (
        (qcli, scipy_qcli, [(100, 16), (5000, 16), (5000, 62), (1000, 784), (500, 4096)]),
        (cci, sklearn_cci, [(100, 16), (5000, 16), (5000, 62)]),
    ):
        for size in sizes:
            rows = (rng.random(size) < 0.3).astype(np.uint8)
            calls = {"ours": partial(ours, Bits.of(rows)), "peer": partial(peer, rows)}
            np.testing.assert_allclose(calls["ours"](), calls["peer"](), atol=1e-9)
            mine, theirs = best_times(calls, 3).values()
            table.append([peer.__name__, *size, 1e3 * mine, 1e3 * theirs, ratio(theirs / mine, 2)])
    print_table("Speed", ["peer", "rows", "bits", "ours, ms", "peer, ms", "ratio"], table)


def false_alarms(seeds: int = 3) -> None:
    rng, table = np.random.default_rng(0), []
    for name, means in {
        "uniform": lambda n: 0.5,
        "biased": rng.random,
        "sparse": lambda n: rng.choice([0.003, 0.01, 0.05]),
        "some constant": lambda n: rng.choice([0, 1, 0.3], n),
    }.items():
        found = []
        for n in 2, 4, 8, 12, 16, 24, 40, 200:
            for shots in [2, 5, 20, 100, 1000] * seeds + [30_000] * (n <= 40):
                metrics = place(Bits.of(rng.random((shots, n)) < means(n)), rng).metrics
                found.append([metrics.get(alarm, 0) for alarm in ALARMS])
        table.append([name, len(found), *np.sum(found, axis=0, dtype=int).tolist()])
    print_table("False alarms on independent bits", ["means", "data sets", *ALARMS], table)


def files(paths: list[str]) -> None:
    table = []
    for path in map(Path, paths):
        start = time.process_time()
        metrics = place(read_bits(path), np.random.default_rng(0)).metrics
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        figures = [metrics["qcli"], metrics["cci"], verdict(metrics)]
        table.append([path.name, *figures, time.process_time() - start, peak])
    print_table("Read and placed", ["file", "QCLI", "CCI", "verdict", "s", "peak MB"], table)


if __name__ == "__main__":
    pin_to_one_core()
    if sys.argv[1:]:
        files(sys.argv[1:])
    else:
        speed()
        false_alarms()
