"""How the time of readers, models, scores, circuits and back ends grows with ten times the size.

    python benchmarks/scaling_data.py [part of a task's name ...]

Each task makes its input, untimed, at a scale of 1 or 10, and returns the call to time. Growth is
the ratio of the two times, beside what the job itself needs: 10 is linear.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from bornbench import generators as models
from bornbench.backends import Aer, AerMps, Native, Quimb
from bornbench.circuits import Clique, Linear, VqcTraining, build_mps, train_vqc
from bornbench.data import Bits, BitsFile, Blobs, Cardinality, Parity, read_bits
from bornbench.data.circuit_shots import RandomCircuit
from bornbench.experiments import Generative, Turbulence
from bornbench.fields import Codec, FieldSeries, Kolmogorov, read_field
from bornbench.fields.decoding import decode
from bornbench.fields.files import FieldFile
from bornbench.fields.spurious import spurious_cells
from bornbench.generators.controls import AnchorSpline
from bornbench.metrics import place
from bornbench.metrics.cci import cci
from bornbench.metrics.field_scores import TrueFields
from bornbench.metrics.qcli import qcli
from bornbench.mrf import MRF, random_mrf
from common import best_times, pin_to_one_core, print_table
from generators import shots

rng = np.random.default_rng(7)


def rows_of(rows, n):
    return Blobs(n=n, rows=rows, seed=7, patterns=5, noise=0.12).load().rows


def fields_of(frames, ny, nx):
    """Drifting waves with some noise."""
    t, y, x = np.ogrid[:frames, 0 : 6 : ny * 1j, 0 : 9 : nx * 1j]
    waves = np.sin(x + t / 9) * np.cos(2 * y - t / 7) + np.sin(x * y / 4) / 3
    return (2 + waves + rng.normal(0, 0.02, waves.shape)).astype(np.float32)


def triples(n):
    """Factors of three binary variables within 6 places of each other."""
    fixed = np.random.default_rng(7)
    scopes = [i + np.append(0, 1 + fixed.choice(5, 2, replace=False)) for i in range(n - 5)]
    return MRF.from_factors([2] * n, [(s, fixed.normal(0, 0.7, (2, 2, 2))) for s in scopes])


def labelled_csv(scale, folder):
    lines = ["Survey", ";".join(["id", *(f"q{i}" for i in range(24)), "label"])]
    lines += [
        f"{k};{';'.join(map(str, row))};{'cat' if k % 3 else 'dog'}"
        for k, row in enumerate(rows_of(10_000 * scale, 24).tolist())
    ]
    (path := folder / f"{scale}.csv").write_text("\r\n".join(lines))
    return partial(read_bits, path)


def qiskit_counts(scale, folder):
    keys = (rng.integers(2, size=(10_000 * scale, 48), dtype=np.uint8) + 48).view("S48").ravel()
    (path := folder / f"{scale}.json").write_text(json.dumps({k.decode(): 3 for k in keys}))
    return partial(read_bits, path)


def spins_npy(scale, folder):
    np.save(path := folder / f"{scale}.npy", 2.0 * rows_of(10_000 * scale, 64) - 1)
    return partial(read_bits, path)


def text_frames(scale, folder):
    y, x = np.mgrid[:48, :80] / 16
    table = np.reshape([x, y, *fields_of(2, 48, 80)], (4, -1)).T
    np.savetxt(first := folder / "frame", table, "%.6g", ",", header="x,y,u,v", comments="")
    (frames := folder / f"frames{scale}").mkdir()
    for time in range(30 * scale):
        (frames / f"piv_{time}.csv").write_bytes(first.read_bytes())
    return partial(read_field, frames)


def hdf5_velocity(scale, folder):
    with h5py.File(path := folder / f"{scale}.h5", "w") as file:
        file["u"] = file["v"] = fields_of(100 * scale, 96, 128)
    return partial(read_field, path)


def on_bits(work, rows, n):
    return lambda scale, _: partial(work, Bits.of(rows_of(rows(scale), n(scale))))


def placed(bits):
    return place(bits, np.random.default_rng(0))


def flow(scale, _):
    grid = 128 if scale == 1 else 400
    return Kolmogorov(frames=10, spin_up=10, grid=grid, size=grid // 2, dt=0.001).solve


def prepared(scale, _):
    def prepare(fields):
        masks = [spurious_cells(frame) for frame in fields]
        return Codec.fit(FieldSeries(np.where(masks, np.nan, fields)).resampled(64, 64).values)

    return partial(prepare, fields_of(30 * scale, 150, 260))


def encoded_and_decoded(scale, _):
    """Three more bits are 8 times the states."""
    bits = 6 + (scale > 1)
    (field,) = fields_of(1, 2**bits, 2**bits)
    codec = Codec.fit(field, bits, bits, bits)
    return lambda: decode(
        10**5 * codec.points(field, 10**5 * scale, rng).histogram(), codec, "peak"
    )


def scored(masked):
    def task(scale, _):
        true, made = np.split(fields_of(400 * scale, 64, 64).astype(float), 2)
        true[:, 20:30, 10:20] += np.nan if masked else 0

        def score():
            truth = TrueFields(true)
            aligned, _ = truth.aligned(made, 0.0)
            return truth.distances(truth.measure(aligned)), truth.correlations(aligned, True)

        return score

    return task


def generative(model, grown):
    """A whole run, with every score. With no model, it scores a file of draws."""

    def task(scale, folder):
        rows, n = (10_000 * scale, 50) if grown == "rows" else (10_000, 50 * scale)
        np.save(path := folder / f"{scale}.npy", shots(rows, 7, n).rows)
        np.save(draws := folder / f"draws{scale}.npy", shots(rows, 8, n).rows)
        return Generative(data=BitsFile(path), model=model or models.GeneratedFile(path=draws)).run

    return task


def on_rule(kind, grown):
    def task(scale, _):
        data = kind(30, rows=10_000 * scale) if grown == "rows" else kind(30 * scale)
        return Generative(data=data, model=models.ChowLiu()).run

    return task


def narrow_iqp(scale, folder):
    np.save(path := folder / f"{scale}.npy", shots(10_000 * scale, 7, 14).rows)
    model = models.Iqp(train=models.IqpTraining(steps=100))
    return Generative(data=BitsFile(path), model=model).run


def turbulence(model, grown):
    """A whole run. Three more bits are 8 times the cells."""

    def task(scale, folder):
        more, bits = (scale, (6, 6)) if grown == "frames" else (1, (8, 7) if scale > 1 else (6, 6))
        np.save(path := folder / f"{scale}.npy", fields_of(120 * more, 2 ** bits[1], 2 ** bits[0]))
        sizes = {"anchors": 11 * more, "test_times": 50 * more, "x_bits": bits[0]}
        return Turbulence(data=FieldFile(path), model=model, y_bits=bits[1], **sizes).run

    return task


def vqc(scale, _):
    """Three more qubits are 8 times the states, and a quarter more gates."""
    train = VqcTraining(optimizer="adam", steps=100, restarts=1)
    return partial(train_vqc, triples(12 if scale == 1 else 15), Clique(), train)


def shots_of(backend, circuit):
    return lambda scale, _: partial(backend.sample, circuit(scale), 2000, rng)


def deep(scale):
    return RandomCircuit(n=12 if scale == 1 else 15, depth=10).circuit()


def shallow(scale):
    layers = Linear().layers(random_mrf("chain", 12 * scale), rng)
    return layers.circuit(rng.normal(size=layers.n_params))


# Long training is cut short, so that what else grows can be seen.
FEW_STEPS = models.LikelihoodTraining(steps=20)
BIT_MODELS = {
    "autoregressive": models.Autoregressive(train=FEW_STEPS),
    "mps": models.MpsBorn(train=FEW_STEPS),
    "bitflip": models.Bitflip(train=models.IqpTraining(steps=20)),
    "mixture": models.Mixture(restarts=2),
    "chow_liu": models.ChowLiu(),
    "histogram": models.Histogram(),
    "replay": models.Replay(),
    "file": None,
}
FLOW_MODELS = {
    "anchor_spline": AnchorSpline(),
    "dct": models.Dct(12_000),
    "pod": models.Pod(100_000),
    "dmd": models.Dmd(12_000),
    "iqp": models.Iqp(budget=12_000, train=models.IqpTraining(steps=20)),
}

# The name, what is scaled, the growth that the job needs, and the task.
TASKS = [
    ("read bits, CSV with labels", "10,000 rows", 10, labelled_csv),
    ("read bits, Qiskit counts", "10,000 keys", 10, qiskit_counts),
    ("read bits, .npy of spins", "10,000 rows", 10, spins_npy),
    ("read field, text frames", "30 frames", 10, text_frames),
    ("read field, HDF5", "100 frames", 10, hdf5_velocity),
    ("QCLI, 40 bits", "2,000 rows", 100, on_bits(qcli, lambda s: 2000 * s, lambda s: 40)),
    ("QCLI, 1,000 rows", "100 bits", 10, on_bits(qcli, lambda s: 1000, lambda s: 100 * s)),
    ("CCI, 40 bits", "10,000 rows", 10, on_bits(cci, lambda s: 10_000 * s, lambda s: 40)),
    ("CCI, 1,000 rows", "100 bits", 100, on_bits(cci, lambda s: 1000, lambda s: 100 * s)),
    ("nulls, 14 bits", "10,000 rows", 10, on_bits(placed, lambda s: 10_000 * s, lambda s: 14)),
    ("nulls, 30 bits", "1,000 rows", 100, on_bits(placed, lambda s: 1000 * s, lambda s: 30)),
    ("nulls, 500 rows", "50 bits", 100, on_bits(placed, lambda s: 500, lambda s: 50 * s)),
    ("flow solver, 40 steps", "128 x 128 cells", 12, flow),
    ("mask, resample, fit codec", "30 frames", 10, prepared),
    ("encode and decode", "2^18 states", 8, encoded_and_decoded),
    ("field scores", "200 frames", 10, scored(False)),
    ("field scores, masked", "200 frames", 10, scored(True)),
    *(
        (f"generative, {name}, {grown}", "10,000 rows of 50 bits", 10, generative(model, grown))
        for name, model in BIT_MODELS.items()
        for grown in ("rows", "bits")
    ),
    ("generative, iqp, rows", "10,000 rows of 14 bits", 1, narrow_iqp),
    ("generative, cardinality, rows", "10,000 rows of 30 bits", 10, on_rule(Cardinality, "rows")),
    ("generative, parity, bits", "10,000 rows of 30 bits", 10, on_rule(Parity, "bits")),
    *(
        (f"turbulence, {name}, {grown}", "120 frames of 64 x 64", needed, turbulence(model, grown))
        for name, model in FLOW_MODELS.items()
        for grown, needed in (("frames", 10), ("cells", 8))
    ),
    ("VQC, 100 steps, triples", "2^12 states", 10, vqc),
    ("MPS, triples", "30 variables", 10, lambda s, _: partial(build_mps, triples(30 * s), 16)),
    ("back end native", "2^12 states", 10, shots_of(Native(), deep)),
    ("back end aer", "2^12 states", 10, shots_of(Aer(), deep)),
    ("back end aer_mps", "12 qubits", 10, shots_of(AerMps(), shallow)),
    ("back end quimb", "12 qubits", 10, shots_of(Quimb(), shallow)),
]


def main(wanted):
    pin_to_one_core()
    rows = []
    for name, size, needed, task in TASKS:
        if not wanted or any(part in name for part in wanted):
            with tempfile.TemporaryDirectory() as folder:
                calls = {scale: task(scale, Path(folder)) for scale in (1, 10)}
                usual, large = best_times(calls, repeats=1).values()
            rows.append([name, size, usual, large, large / usual, needed])
    headers = ["Task", "Usual size", "Seconds", "At ten times", "Growth", "Needed"]
    print_table("Data, scores and circuits", headers, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
