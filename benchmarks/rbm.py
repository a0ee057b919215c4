"""One step of persistent contrastive divergence, beside scikit-learn's BernoulliRBM.

Both take float32 batches of the same size, one Gibbs sweep and one update. Ours also draws its
batch by the rows' counts and scales the update by torch's Adam.
"""

from functools import partial

import numpy as np

from bornbench.data.bits import Bits
from common import best_times, pin_to_one_core, print_table, ratio

STEPS = 50
SHAPES = (16, 64, 64), (18, 630, 256), (62, 248, 64), (784, 256, 64)  # bits, hidden units, batch


def compare(n: int, hidden: int, batch: int) -> list[object]:
    from sklearn.neural_network import BernoulliRBM

    from bornbench.generators.rbm.descent import PersistentDivergence
    from bornbench.generators.rbm.machine import Machine

    rng = np.random.default_rng(0)
    bits = Bits.of(rng.random((STEPS * batch, n)) < 0.3)
    descent = PersistentDivergence(
        Machine.untrained(bits.means, hidden, rng), bits, rng, batch=batch, weight_decay=1e-4
    )

    ours = partial(descent.run, [0.01] * STEPS)
    peer = BernoulliRBM(hidden, learning_rate=0.01, batch_size=batch, n_iter=1, random_state=0)
    times = best_times({"ours": ours, "peer": partial(peer.fit, bits.rows.astype(np.float32))})
    micros = [1e6 * seconds / STEPS for seconds in times.values()]
    return [n, hidden, batch, *map(round, micros), ratio(times["peer"] / times["ours"], 2)]


if __name__ == "__main__":
    pin_to_one_core()
    print_table(
        "One RBM training step, in microseconds",
        ["bits", "hidden", "batch", "bornbench", "scikit-learn", "speed-up"],
        [compare(*shape) for shape in SHAPES],
    )
