"""The classifier two-sample test beside scikit-learn's gradient boosting, on the same rows.

    python benchmarks/two_sample.py [file ...]

Each file is split, and two models are fitted to it. A higher accuracy is a stronger test.
"""

import time

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score

from bornbench.data import Bits, read_bits
from bornbench.generators import ChowLiu, Mixture
from bornbench.metrics.patterns import candidate_subsets
from bornbench.metrics.two_sample import classifier_accuracy
from common import files_of_bits, pin_to_one_core

DRAWS = 2048


def ours(draws: np.ndarray, train: Bits, validation: Bits, test: Bits) -> float:
    rng = np.random.default_rng(0)
    subsets = candidate_subsets(train, rng)
    return classifier_accuracy(draws, subsets, (train, validation), test, rng).value


def boosting(draws: np.ndarray, train: Bits, validation: Bits, test: Bits) -> float:
    rng = np.random.default_rng(0)
    reals = (part.sample(part.total, rng) for part in (Bits.joined(train, validation), test))
    fitting, testing = (
        (np.r_[real, drawn], np.repeat([1, 0], [len(real), len(drawn)]))
        for real, drawn in zip(reals, np.split(draws, 2), strict=True)
    )
    peer = HistGradientBoostingClassifier(class_weight="balanced", random_state=0).fit(*fitting)
    return balanced_accuracy_score(testing[1], peer.predict(testing[0]))


def main() -> None:
    pin_to_one_core()
    print("| File | Model | Ours | Gradient boosting |")
    for path in files_of_bits():
        rng = np.random.default_rng(0)
        parts = read_bits(path).split([0.7, 0.1, 0.2], rng)
        for model in ChowLiu(), Mixture():
            draws, cells = model.fit(*parts[:2], rng).draw(DRAWS, rng), []
            for test in ours, boosting:
                start = time.process_time()
                cells.append(f"{test(draws, *parts):.3f} in {time.process_time() - start:.2f} s")
            print(f"| {path.name} | {type(model).__name__} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
