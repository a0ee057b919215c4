"""The classical models of bitstrings beside their peers, and at ten times the rows.

`python benchmarks/generators.py peers` or `scale` runs one of the two tables. Times are of one run.
"""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
from scipy.special import logit

from bornbench.data.bits import Bits
from bornbench.generators import (
    Autoregressive,
    ChowLiu,
    Generator,
    Histogram,
    LikelihoodTraining,
    Mixture,
    MpsBorn,
)
from common import pin_to_one_core, print_table, ratio

BITS, ROWS, HELD_ROWS = 100, 15_000, 2000
TREE_BITS = 25  # the peer takes minutes at full width
COMPONENTS, STEPS, FLIP = 32, 1800, 0.15


def shots(rows: int, seed: int, n: int = BITS) -> Bits:
    """Bits that depend on eight shared Gaussian factors: a family that no model here contains."""
    loadings, rng = np.random.default_rng(0).normal(size=(8, n)), np.random.default_rng(seed)
    return Bits.of(rng.normal(size=(rows, 8)) @ loadings + rng.logistic(size=(rows, n)) > 2)


def timed(call: Callable[..., float], *arguments: object) -> tuple[float, float]:
    start = time.process_time()
    likelihood = call(*arguments)
    return time.process_time() - start, float(likelihood)


def ours(model: Generator, train: Bits, validation: Bits, test: Bits) -> float:
    trained = model.fit(train, validation, np.random.default_rng(0))
    return trained.log_probability(test.rows).mean()


def pgmpy_tree(train: Bits, test: Bits) -> float:
    """Only the search is pgmpy's; its tables are counted here, which is quicker."""
    import pandas as pd
    from pgmpy.estimators import TreeSearch

    search = TreeSearch(pd.DataFrame(train.rows), root_node=0, n_jobs=1)
    total = np.log(np.bincount(train.rows[:, 0]) / train.total)[test.rows[:, 0]].mean()
    for parent, child in search.estimate(show_progress=False).edges():
        seen, asked = (2 * part.rows[:, parent] + part.rows[:, child] for part in (train, test))
        table = np.bincount(seen, minlength=4).reshape(2, 2) + 1
        total += np.log(table / table.sum(axis=1, keepdims=True)).take(asked).mean()
    return total


def stepmix_mixture(train: Bits, test: Bits) -> float:
    from stepmix import StepMix

    settings = {"max_iter": 100, "rel_tol": 1e-4, "random_state": 0, "progress_bar": 0}
    return StepMix(COMPONENTS, measurement="binary", **settings).fit(train.rows).score(test.rows)


def sklearn_kernel(train: Bits, test: Bits) -> float:
    """On bits a Gaussian kernel is the kernel of flips, but for its normalisation.

    With a single leaf the sum is exact, and quicker than a tree's bounds are at this width.
    """
    from sklearn.neighbors import KernelDensity

    variance = -0.5 / logit(FLIP)
    density = KernelDensity(
        bandwidth=variance**0.5, algorithm="ball_tree", leaf_size=train.total
    ).fit(train.rows)
    shift = train.n * (0.5 * np.log(2 * np.pi * variance) + np.log1p(-FLIP))
    return density.score_samples(test.rows).mean() + shift


def plain_made(train: Bits, test: Bits) -> float:
    """As the paper has it, with direct links, and our size, batch and number of steps."""
    import torch
    from torch.nn.functional import binary_cross_entropy_with_logits, linear

    torch.manual_seed(0)
    n, degrees = train.n, torch.arange(256) % (train.n - 1)
    sees = torch.arange(n) <= degrees[:, None]
    masks = [mask.float() for mask in (sees, ~sees.T.contiguous(), torch.ones(n, n).tril(-1))]
    layers = torch.nn.ModuleList(torch.nn.Linear(*mask.T.shape) for mask in masks)

    def masked(k: int, values: torch.Tensor) -> torch.Tensor:
        return linear(values, layers[k].weight * masks[k], layers[k].bias)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        logits = masked(1, masked(0, rows).relu()) + masked(2, rows)
        return n * binary_cross_entropy_with_logits(logits, rows)

    optimizer = torch.optim.Adam(layers.parameters(), 0.005, weight_decay=1e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    rows = torch.tensor(train.rows).float()
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss(rows[torch.randint(len(rows), (256,))]).backward()
        optimizer.step()
        schedule.step()
    return -loss(torch.tensor(test.rows).float()).item()


def peers() -> None:
    network = Autoregressive(orders=1, penalty=0.14, train=LikelihoodTraining(steps=STEPS))
    cases = [
        ("pgmpy", pgmpy_tree, ChowLiu(smoothing=1), TREE_BITS),
        ("StepMix", stepmix_mixture, Mixture(components=COMPONENTS, restarts=1), BITS),
        ("scikit-learn", sklearn_kernel, Histogram(flip=FLIP, backoff=0), BITS),
        ("plain torch", plain_made, network, BITS),
    ]
    rows = []
    for name, peer, model, n in cases:
        tiny = shots(100, 1, 4)
        ours(model, tiny, tiny, tiny), peer(tiny, tiny)  # imports and compilation
        train, validation, test = shots(ROWS, 1, n), shots(HELD_ROWS, 2, n), shots(HELD_ROWS, 3, n)
        own, other = timed(ours, model, train, validation, test), timed(peer, train, test)
        cells = own[0], other[0], ratio(other[0] / own[0], 1), f"{own[1]:.2f} / {other[1]:.2f}"
        rows.append([type(model).__name__, name, n, *cells])
    headers = ["model", "peer", "bits", "seconds", "peer's", "speed-up", "log-likelihood / peer's"]
    print_table(f"One fit to {ROWS:,} rows and its test likelihood, at equal sizes", headers, rows)


def scale() -> None:
    parts = shots(10 * ROWS, 1), shots(10 * HELD_ROWS, 2), shots(10 * HELD_ROWS, 3)
    rows = []
    for model in ChowLiu(), Histogram(), Mixture(), Autoregressive(), MpsBorn():
        model.load_libraries()
        rows.append([type(model).__name__, *timed(ours, model, *parts)])
    title = f"The defaults on {10 * ROWS:,} rows of {BITS} bits, with their test likelihood"
    print_table(title, ["model", "seconds", "log-likelihood"], rows)


if __name__ == "__main__":
    pin_to_one_core()
    warnings.simplefilter("ignore")  # the peers' notices
    for table in sys.argv[1:] or ["peers", "scale"]:
        {"peers": peers, "scale": scale}[table]()
