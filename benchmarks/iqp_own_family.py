"""IQP against a mixture on `data=iqp_circuit n=14 data.rows=3000`, by seed.

Each figure is the exact KL divergence from the circuit that made the data, in nats.
"""

import time

import numpy as np
from scipy.special import rel_entr

from bornbench.backends import Native
from bornbench.categorical import bits_of
from bornbench.data.circuit_shots import IqpCircuit
from bornbench.experiments.generative import Generative
from bornbench.generators import Iqp, Mixture
from bornbench.metrics.held_out import log_probabilities
from bornbench.streams import stream

N, SEEDS = 14, range(10)


def main() -> None:
    states = bits_of(np.arange(2**N), N)
    for model in Iqp(), Mixture():
        model.load_libraries()
        divergences, began = [], time.process_time()
        for seed in SEEDS:
            data = IqpCircuit(n=N, rows=3000, seed=seed)
            train, validation, _ = Generative(data=data, model=model, seed=seed).split()
            logs = log_probabilities(model.fit(train, validation, stream(seed, "model")), states)
            divergences.append(rel_entr(Native().probabilities(data.circuit()), np.exp(logs)).sum())
        seconds = (time.process_time() - began) / len(SEEDS)
        print(
            f"{type(model).__name__:8} mean {np.mean(divergences):.3f}, {seconds:.1f} CPU s each:",
            *(f"{each:.2f}" for each in divergences),
        )


if __name__ == "__main__":
    main()
