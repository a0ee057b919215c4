"""One MMD loss and gradient of an IQP circuit, against pennylane.labs.phox and torch autograd.

Everything is in single precision, on one core, with one bandwidth and 5,000 rows of data. phox is
compiled whole by `jax.jit`. It needs an autoray that quimb cannot use, so it runs in a child
process from its own environment: `make .venv/peers/installed`.
With `--cuda`, time our engines on a GPU.
"""

import json
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np

PEERS = Path(__file__).parents[1] / ".venv/peers/bin/python"


def serve_phox(path, samples):
    """The child: one loss and gradient for each line that it reads."""
    import jax
    from pennylane.labs.phox import CircuitConfig, MMDConfig, mmd_loss

    with np.load(path) as saved:
        subsets, angles, rows, sigma = (saved[f"arr_{index}"] for index in range(4))
    gates = {at: [[q for q in row if q >= 0]] for at, row in enumerate(subsets.tolist())}
    n, key = rows.shape[1], jax.random.key(0)
    circuit = CircuitConfig(gates, np.zeros((1, n), int), samples, key, n)
    kernel = MMDConfig(float(sigma), samples)
    step = jax.jit(jax.value_and_grad(lambda at, x, key: mmd_loss(at, circuit, kernel, x, key)))
    angles, rows = jax.numpy.asarray(angles), jax.numpy.asarray(rows, "float32")
    for call, _ in enumerate(sys.stdin):
        loss, _ = jax.block_until_ready(step(angles, rows, jax.random.key(call)))
        print(json.dumps([float(loss), time.process_time()]), flush=True)


@contextmanager
def phox(gates, angles, data, sigma, samples):
    """The call, and a clock of this process's and the child's CPU time."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := f"{folder}/case.npz", gates.subsets, angles, data.rows, sigma)
        command = [PEERS, "-W", "ignore", __file__, "--phox", path, str(samples)]
        with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as child:

            def call():
                print(file=child.stdin, flush=True)
                loss, spent[0] = json.loads(child.stdout.readline())
                return (loss,)

            spent = [0.0]
            yield call, lambda: time.process_time() + spent[0]


def torch_autograd(gates, angles, data, sigma):
    import torch

    from bornbench.mmd import spectrum_weights

    def walsh(values):
        for level in range(gates.n):
            low, high = values.view(-1, 2, 2**level).unbind(1)
            values = torch.stack([low + high, low - high], 1)
        return values.view(-1)

    size, masks = 2**gates.n, torch.tensor(gates.masks)
    weights = torch.tensor(spectrum_weights(gates.n, [sigma])).float()
    wanted = walsh(torch.tensor(data.histogram()).float())
    bias = float(weights @ (1 - wanted**2)) / (data.total - 1)
    leaf = torch.tensor(angles).float().requires_grad_()

    def call():
        phases = walsh(torch.zeros(size).index_put((masks,), leaf))
        model = (walsh(phases.cos()) ** 2 + walsh(phases.sin()) ** 2) / size**2
        loss = weights @ (walsh(model) - wanted) ** 2
        return loss.item() - bias, torch.autograd.grad(loss, leaf)[0].numpy()

    return call


def case(n, max_weight, samples, device="cpu"):
    """The inputs, and our engine's call. The masks hold two bits on average."""
    from bornbench.data.bits import Bits
    from bornbench.iqp import Estimator, ExactEngine, GateSet
    from bornbench.mmd import default_bandwidths

    rng = np.random.default_rng(0)
    gates, sigma = GateSet.up_to_weight(n, max_weight), default_bandwidths(n)[1]
    angles = rng.normal(0, 0.3 / gates.most_on_a_qubit**0.5, len(gates))
    data = Bits.of(rng.random((5000, n)) < 0.3)
    engine = Estimator(gates, device, samples, samples) if samples else ExactEngine(gates, device)
    objective = engine.mmd_objective(data, [sigma], rng)
    return (gates, angles, data, sigma), lambda: objective(angles)


def label(gates, samples):
    return gates.n, len(gates), f"{samples:,} x {samples:,}" if samples else "exact"


def against_peers():
    from common import best_times, pin_to_one_core, print_table, ratio

    if not PEERS.exists():
        sys.exit("phox needs its own environment. Run: make .venv/peers/installed")
    pin_to_one_core()
    rows = []
    for n, weight, samples, theirs, target in (18, 6, 0, 500, 200), (256, 2, 1000, 1000, 20):
        inputs, ours = case(n, weight, samples)
        with phox(*inputs, theirs) as (call, clock):
            name = f"phox, {theirs:,} x {theirs:,}"
            peers, targets = {name: call}, {name: target, "torch autograd": 12}
            if not samples:
                peers["torch autograd"] = torch_autograd(*inputs)
                np.testing.assert_allclose(ours()[1], peers["torch autograd"]()[1], atol=1e-5)
            # Each goes twice running, as in training, where no peer empties the cache between.
            calls = {"ours": ours, **peers}
            turns = {(key, turn): calls[key] for key in calls for turn in (0, 1)}
            times = best_times(turns, repeats=3, clock=clock)
            for key, peer in peers.items():
                mine, seconds = times["ours", 1], times[key, 1]
                speed = 1e3 * mine, key, 1e3 * seconds, ratio(seconds / mine, targets[key])
                rows.append((*label(inputs[0], samples), *speed, ours()[0], peer()[0]))
    headers = "qubits", "gates", "ours", "ms", "peer", "ms", "speed-up", "our loss", "peer's loss"
    print_table("One MMD loss and gradient of an IQP circuit", headers, rows)


def on_a_gpu():
    from common import best_times, pin_to_one_core, print_table

    pin_to_one_core()
    rows = []
    sizes = (18, 6, 0), (22, 4, 0), (26, 4, 0), (256, 2, 1000), (784, 2, 1000), (784, 2, 10_000)
    for n, weight, samples in sizes:
        (inputs, cpu), (_, cuda) = (case(n, weight, samples, name) for name in ("cpu", "cuda"))
        wanted, found = cpu()[1], cuda()[1]
        gap = np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
        times = best_times({"cpu": cpu, "cuda": cuda}, clock=time.perf_counter)
        rows.append((*label(inputs[0], samples), 1e3 * times["cpu"], 1e3 * times["cuda"], gap))
    headers = "qubits", "gates", "engine", "one core, ms", "cuda, ms", "gradients differ by"
    print_table("One MMD loss and gradient of an IQP circuit", headers, rows)


if __name__ == "__main__":
    if "--phox" in sys.argv:
        serve_phox(sys.argv[2], int(sys.argv[3]))
    elif "--cuda" in sys.argv:
        on_a_gpu()
    else:
        against_peers()
