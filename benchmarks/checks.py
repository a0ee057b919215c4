"""Which wrong samplers the checks catch, and how often they accuse a sound one."""

import itertools
import runpy
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np

from bornbench import samplers
from bornbench.metrics import score_draws, scoring
from bornbench.mrf import MRF, random_mrf
from common import print_table

impostors = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "impostors.py"))
FAMILIES = "chain", "grid", "erdos_renyi", "two_clique", "barbell", "barbell_path"
SAMPLERS = {
    "junction_tree": samplers.JunctionTree(),
    "gibbs": samplers.Gibbs(thin=5),
    "block_gibbs": samplers.BlockGibbs(thin=5),
    "tuned_block_gibbs": samplers.TunedBlockGibbs(),
    "sweep_gibbs": samplers.SweepGibbs(),
    "parallel_tempering": samplers.ParallelTempering(),
}


def caught(seeds: int = 5) -> list[list[object]]:
    models = [impostors[name]() for name in ("sk", "cubic_glass", "potts")]
    failures: Counter[tuple[str, int, bool]] = Counter()
    for (index, model), seed in itertools.product(enumerate(models), range(seeds)):
        rng = np.random.default_rng(seed)
        sound = impostors["sound"](model, rng)
        for name, impostor in impostors["IMPOSTORS"].items():
            states = impostor(model, sound, rng)
            for shots in True, False:
                score = score_draws(model, states, independent=shots, rng=rng)
                assert score.truth is None
                failures[name, index, shots] += score.status == "failed"
    return [
        [name, *(f"{failures[name, k, True]}, {failures[name, k, False]}" for k in range(3))]
        for name in impostors["IMPOSTORS"]
    ]


def sound_models(seed: int) -> list[MRF]:
    small = [random_mrf(family, 8 + 4 * (seed % 4), seed) for family in FAMILIES]
    tables = random_mrf("grid", 16, seed, "clique_table").tempered(0.5)
    glasses = impostors["sk"](16, 1.2, seed), impostors["cubic_glass"](3, 0.4, seed)
    return [*small, tables, *glasses, impostors["potts"](3, 3 + seed % 3, 0.6)]


def false_alarms(seeds: int = 20) -> list[list[object]]:
    """Every sampler on small models, with the truth and without; then chains on wide ones."""
    runs: Counter[str] = Counter()
    alarms: Counter[str] = Counter()

    def judge(name: str, model: MRF, states: np.ndarray, rng: np.random.Generator) -> None:
        independent = SAMPLERS[name].independent
        scores = [score_draws(model, states, independent=independent, rng=rng)]
        if scores[0].truth:
            with mock.patch.object(scoring, "find_truth", return_value=None):
                scores.append(score_draws(model, states, independent=independent, rng=rng))
        notes = [score.notes for score in scores if score.status == "failed"]
        runs[name] += 1
        alarms[name] += bool(notes)
        if notes:
            print(name, model.n, notes)

    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        for model, name in itertools.product(sound_models(seed), SAMPLERS):
            judge(name, model, SAMPLERS[name].sample(model, rng).states, rng)
        wide = [impostors["sk"](seed=seed), impostors["cubic_glass"](seed=seed)]
        wide += [impostors["potts"](), random_mrf("erdos_renyi", 80, seed)]
        for model, name in itertools.product(wide, ["sweep_gibbs", "parallel_tempering"]):
            judge(name, model, SAMPLERS[name].sample(model, rng).states, rng)
    return [[name, runs[name], alarms[name]] for name in SAMPLERS]


if __name__ == "__main__":
    headers = ["wrong sampler", "SK, 64", "cubic glass, 216", "Potts, 256"]
    print_table("Failed runs out of 5: as shots, as chains", headers, caught())
    print_table("Sound runs", ["sampler", "runs", "failed"], false_alarms())
