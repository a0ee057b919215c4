"""Adaptive tempering against peapods, on one core: updates a second, and worst ESS a second.

peapods takes periodic lattices only, so both sides get those. It runs with each setting of a
shortlist, and its best counts. `--search` tries a wide grid of moves and ladders, in minutes.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from peapods import Ising

from bornbench.metrics.evidence import Evidence
from bornbench.mrf import MRF
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.samplers import AdaptiveTempering
from bornbench.samplers.replicas.ladder import Replicas
from bornbench.samplers.replicas.lanes import LaneEngine
from common import best_times, pin_to_one_core, print_table, ratio

CHAINS, DRAWS = 4, 1000


class Setting(NamedTuple):
    """How peapods runs. Its ladder is spaced as ours would be over the same range."""

    rungs: int
    min_beta: float
    move: str = ""  # "sw" or "wolff" alone, or an overlap move and one of those
    interval: int = 1

    def options(self) -> dict[str, Any]:
        build, _, mode = self.move.rpartition(" ")
        options = {"pt_interval": 1 if self.rungs > 1 else None, "sequential": True}
        if build:
            return options | {
                "overlap_cluster_update_interval": self.interval,
                "overlap_cluster_build_mode": build,
                "overlap_cluster_mode": mode,
            }
        clusters = {"cluster_update_interval": self.interval, "cluster_mode": mode}
        return options | (clusters if mode else {})


class Lattice(NamedTuple):
    """`couplings[..., axis]` joins a site to the next along that axis. `thin` is about tau / 4."""

    couplings: np.ndarray
    beta: float
    thin: int
    shortlist: list[Setting]

    @property
    def model(self) -> MRF:
        sites = np.arange(self.couplings[..., 0].size).reshape(self.couplings.shape[:-1])
        following = np.stack([np.roll(sites, -1, axis) for axis in range(sites.ndim)], -1)
        edges = np.column_stack([sites.repeat(sites.ndim), following.ravel()])
        couplings = self.beta * self.couplings.ravel()
        return MRF.from_pairwise(np.zeros(sites.size), edges, couplings, spins=True)

    def peer(self, betas: np.ndarray, copies: int = 1) -> Ising:
        return Ising(self.couplings.shape[:-1], self.couplings, 1 / (self.beta * betas), copies)


def gaussian(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(*shape, len(shape))).astype(np.float32)


LATTICES = {
    "ferromagnet, 64 x 64, critical": Lattice(
        np.ones((64, 64, 2), np.float32),
        np.log(1 + np.sqrt(2)) / 2,
        1,
        [Setting(1, 1, "sw", 2), Setting(1, 1, "wolff")],
    ),
    "glass, 16 x 16, beta 2": Lattice(
        gaussian(16, 16), 2, 12, [Setting(6, 0.55), Setting(7, 0.4, "jorg wolff", 3)]
    ),
    "glass, 6 x 6 x 6, beta 1": Lattice(
        gaussian(6, 6, 6),
        1,
        12,
        [Setting(3, 0.7), Setting(4, 0.55), Setting(4, 0.55, "houdayer wolff", 3)],
    ),
}


def grid(lattice: Lattice) -> Iterator[Setting]:
    """Every move on a middling ladder, and every ladder with and without the usual move."""
    if (lattice.couplings > 0).all():
        yield from (Setting(1, 1, *move) for move in product(["sw", "wolff"], [1, 2]))
        yield Setting(3, 0.95, "sw")
        return
    moves = map(" ".join, product(["houdayer", "jorg", "cmr"], ["wolff", "sw"]))
    yield from (Setting(7, 0.4, *move) for move in product(moves, [1, 3]))
    ladders = [(3, 0.7), (4, 0.55), (6, 0.55), (5, 0.4), (10, 0.4), (10, 0.25)]
    yield from (Setting(*ladder, move) for ladder, move in product(ladders, ["", "houdayer sw"]))


def update_rates(rng: np.random.Generator) -> list[object]:
    lattice, betas, steps = Lattice(gaussian(8, 8, 8), 1, 1, []), np.linspace(1, 0.5, 32), 1000
    engine = LaneEngine.of(lattice.model)
    ours, peer = Replicas.scattered(engine, betas, 1, rng), lattice.peer(betas)
    times = best_times(
        {
            "ours": lambda: ours.advance(SweepCounts(0, steps, 1), rng),
            "peer": lambda: unmeasured(peer, steps, Setting(len(betas), 0.5)),
        }
    )
    millions = {name: steps * ours.states.size / seconds / 1e6 for name, seconds in times.items()}
    return [*map(round, millions.values()), ratio(times["peer"] / times["ours"], 10)]


def unmeasured(peer: Ising, steps: int, setting: Setting) -> None:
    """Sweeps that are all warm-up, so that peapods spends nothing on its own statistics."""
    with np.errstate(invalid="ignore"):
        peer.sample(steps, warmup_ratio=1, **setting.options())


def our_run(model: MRF, rng: np.random.Generator) -> tuple[np.ndarray, float, str]:
    draw = AdaptiveTempering().set_up(model, rng)
    start = time.process_time()
    draws = draw(rng)
    moves = ", ".join(name[5:] for name in draws.metrics if name.startswith("move_"))
    return draws.states, time.process_time() - start, f"{draws.metrics['rungs']} rungs; {moves}"


def peer_run(
    lattice: Lattice, setting: Setting, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """One long chain cut into CHAINS, and the time of as many sweeps with no draws read out."""
    model, paired = lattice.model, " " in setting.move
    tuned = AdaptiveTempering(min_beta=setting.min_beta).tuned(model, rng).replicas.betas
    betas = np.interp(np.linspace(0, 1, setting.rungs), np.linspace(0, 1, len(tuned)), tuned)
    peer, count, thin = lattice.peer(betas, 1 + paired), CHAINS * DRAWS, lattice.thin
    thin *= setting.interval if thin % setting.interval else 1
    start = time.process_time()
    unmeasured(peer, count * thin // 4, setting)
    seconds = 4 * (time.process_time() - start)
    if paired:
        run = peer.sample(count * thin, warmup_ratio=0, snapshot_interval=thin, **setting.options())
        spins = np.array([snapshot["spins"][0, 0] for snapshot in run["cluster_snapshots"]])
    else:
        spins = np.array([cold_spins(peer, lattice, thin, setting) for _ in range(count)])
    spins = spins * rng.choice([-1, 1], (count, 1))  # the global flip, at no charge
    return (spins > 0).astype(np.uint8).reshape(CHAINS, DRAWS, -1), seconds


def cold_spins(peer: Ising, lattice: Lattice, steps: int, setting: Setting) -> np.ndarray:
    """peapods does not say which replica is coldest, so it is found by its energy."""
    with np.errstate(invalid="ignore"):
        run = peer.sample(steps, warmup_ratio=1 - 1 / steps, **setting.options())
    spins = peer._sim.get_spins().reshape(-1, *lattice.couplings.shape[:-1])
    axes = tuple(range(1, spins.ndim))
    pulls = sum(np.roll(spins, -1, axis) * lattice.couplings[..., axis - 1] for axis in axes)
    return spins[np.abs((spins * pulls).mean(axis=axes) - run["energies"][0]).argmin()].ravel()


def scored(model: MRF, states: np.ndarray, seconds: float) -> tuple[float, str]:
    """The worst ESS a second, and the mean log weight, on which the two sides must agree."""
    evidence = Evidence(model, states, np.random.default_rng(0))
    weights = evidence.log_weights
    error = weights.std() / np.sqrt(evidence.effective_weighed)
    return evidence.count / evidence.worst_tau / seconds, f"{weights.mean():.1f} ± {error:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--search", action="store_true", help="try peapods' wide grid")
    search, rng = parser.parse_args().search, np.random.default_rng(0)
    pin_to_one_core()
    title = "Millions of updates a second: 8 x 8 x 8 glass, 32 rungs, swaps after every sweep"
    print_table(title, ["ours", "peapods", "ratio"], [update_rates(rng)])
    for name, lattice in LATTICES.items():
        model, rows = lattice.model, []
        states, seconds, chosen = our_run(model, rng)
        rate, weight = scored(model, states, seconds)
        for setting in grid(lattice) if search else lattice.shortlist:
            rows.append([setting, *scored(model, *peer_run(lattice, setting, rng))])
        rows.sort(key=lambda row: -row[1])
        rows = [[f"peapods {tuple(key)}", round(x), w, ratio(rate / x, 2)] for key, x, w in rows]
        headers = ["sampler", "worst ESS/s", "mean log weight", "ours is faster by"]
        print_table(name, headers, [[f"ours: {chosen}", round(rate), weight, ""], *rows])


if __name__ == "__main__":
    main()
