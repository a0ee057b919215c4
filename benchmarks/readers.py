"""Read bitstrings, text frames and edge lists, against pandas, NumPy and dimod, on one core.

The peers are told the layout and the type, and check nothing. With BORNBENCH_PUBLIC_DATA set, the
D-Wave file is read too.
"""

import gzip
import io
import os
import shutil
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bornbench.data.files import read_bits
from bornbench.fields.files import read_field
from bornbench.mrf import read_mrf
from common import best_times, pin_to_one_core, print_table, ratio


def cases(folder):
    """The name, path, separator and type of each file. Bitstrings have no separator."""
    rng = np.random.default_rng(0)
    for name, shape, separator, spelling in [
        ("5,000 x 16, CSV", (5_000, 16), ",", ["0", "1"]),
        ("500,000 x 16, CSV", (500_000, 16), ",", ["0", "1"]),
        ("10,000 x 784, spins, spaces", (10_000, 784), " ", ["-1", "1"]),
        ("100,000 x 32, 0.0 and 1.0", (100_000, 32), ",", ["0.0", "1.0"]),
        ("100,000 x 64, CSV, gzip", (100_000, 64), ",", ["0", "1"]),
        ("200,000 x 64, bitstrings", (200_000, 64), "", ["0", "1"]),
    ]:
        cells = np.array(spelling, object)[rng.integers(2, size=shape)].tolist()
        text = "".join(separator.join(row) + "\n" for row in cells).encode()
        path = folder / ("bits.gz" if "gzip" in name else "bits.txt")
        path.write_bytes(gzip.compress(text, 4) if "gzip" in name else text)
        yield name, path, separator, np.float32 if "0.0" in name else np.int8
    characters = np.full((10**6, 200), ord(","), np.uint8)
    characters[:, ::2] = rng.integers(ord("0"), ord("2"), (10**6, 100), np.uint8)
    characters[:, -1] = ord("\n")
    characters.tofile(path := folder / "bits.csv")
    yield "1,000,000 x 100, CSV", path, ",", np.int8
    if public := os.environ.get("BORNBENCH_PUBLIC_DATA"):
        yield "D-Wave, zip", Path(public) / "bits" / "dwave_samples.zip", ",", np.int16


def as_bits(strings):
    characters = np.asarray(strings, "S")
    return characters.view(np.uint8).reshape(len(characters), -1) & 1


def with_pandas(path, separator, dtype, engine):
    if not separator:
        return as_bits(pd.read_csv(path, header=None, dtype=str)[0])
    return pd.read_csv(path, sep=separator, header=None, dtype=dtype, engine=engine).to_numpy()


def with_numpy(path, separator, dtype):
    if not separator:
        return as_bits(np.loadtxt(path, "S64"))
    if path.suffix != ".zip":
        return np.loadtxt(path, dtype, delimiter=separator)
    with zipfile.ZipFile(path) as archive:
        return np.loadtxt(archive.open(archive.namelist()[0]), dtype, delimiter=separator)


def frame_cases(folder):
    """The name, folder, plane and the peers' layout (separator, lines to skip, rows to read)."""
    rng = np.random.default_rng(0)
    for name, files, planes, (ny, nx), style, separator in [
        ("10 frames of the cylinder wake, last plane", 10, 3, (308, 328), "%.6e", " "),
        ("200 frames of 60 x 114, tabs", 200, 1, (60, 114), "%.5g", "\t"),
        ("10 frames of 512 x 512, CSV", 10, 1, (512, 512), "%.6f", ","),
    ]:
        (frames := folder / str(ny)).mkdir()
        x, y = np.meshgrid(np.linspace(0, 8, nx), np.sinh(np.linspace(-2, 2, ny)))
        with (frames / "flow_t=0.txt").open("w") as file:
            for z in range(planes):
                rows = np.reshape([x, y, 0 * x + z, *rng.normal(size=(3, ny, nx))], (6, -1)).T
                np.savetxt(file, rows, style, separator, header=f"plane {z}\nx y z u v w")
        for time in range(1, files):
            shutil.copy(frames / "flow_t=0.txt", frames / f"flow_t={time}.txt")
        yield name, frames, planes, (separator, planes * (x.size + 2) - x.size, x.size)


def frames_with(parse, frames, *layout):
    return [np.linalg.norm(parse(path, *layout), axis=1) for path in sorted(frames.iterdir())]


def pandas_frame(engine, path, separator, skip, rows):
    text = path.read_bytes()  # pyarrow cannot skip so many lines, so the plane is cut out for it
    plane = io.BytesIO(text[text.index(b"\n", text.rindex(b"#")) + 1 :])
    table = pd.read_csv(plane, sep=separator, header=None, usecols=[3, 4, 5], engine=engine)
    return table.to_numpy()


def numpy_frame(path, separator, skip, rows):
    return np.loadtxt(path, delimiter=separator, skiprows=skip, max_rows=rows, usecols=(3, 4, 5))


def compare_frames():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, frames, plane, layout in frame_cases(Path(folder)):
            peers = {
                "pandas": partial(pandas_frame, "c"),
                "pandas, pyarrow": partial(pandas_frame, "pyarrow"),
                "loadtxt": numpy_frame,
            }
            contenders = {"bornbench": partial(read_field, frames, plane=plane)}
            contenders |= {k: partial(frames_with, v, frames, *layout) for k, v in peers.items()}
            ours, *others = best_times(contenders, repeats=2).values()
            rows.append([name, ours, *others, ratio(min(others) / ours, 2)])
    print_table("Seconds to read frames", ["Folder", *contenders, "Against the best"], rows)


def compare_edge_lists():
    from dimod.serialization import coo

    def with_dimod(path):
        with path.open() as file:
            return coo.load(file)

    first = np.arange(1_000_000) // 2
    second = first + 1 + np.arange(len(first)) % 2 * 700
    weights = np.random.default_rng(0).normal(size=len(first))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.coo")
        np.savetxt(path, np.c_[first, second, weights], "%d %d %.6f", header="vartype=SPIN")
        contenders = {"bornbench": partial(read_mrf, path), "dimod": partial(with_dimod, path)}
        ours, theirs = best_times(contenders, repeats=2).values()
    row = ["1,000,000 edges", ours, theirs, ratio(theirs / ours, 2)]
    print_table("Seconds to read a model", ["File", *contenders, "Against dimod"], [row])


def main():
    pin_to_one_core()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, path, *layout in cases(Path(folder)):
            contenders = {
                "bornbench": partial(
                    read_bits, path, count_column=1 if "zip" in path.suffix else None
                ),
                "pandas": partial(with_pandas, path, *layout, "c"),
                "pandas, pyarrow": partial(with_pandas, path, *layout, "pyarrow"),
                "loadtxt": partial(with_numpy, path, *layout),
            }
            ours, *peers = best_times(contenders, repeats=2).values()
            rows.append([name, ours, *peers, ratio(min(peers) / ours, 2)])
    print_table("Seconds to read", ["File", *contenders, "Against the best"], rows)


if __name__ == "__main__":
    main()
    compare_frames()
    compare_edge_lists()
