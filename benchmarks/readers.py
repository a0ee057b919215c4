"""Read files of bitstrings, against pandas and numpy.loadtxt, on one core.

The peers are told the layout and the type, and check nothing. With BORNBENCH_PUBLIC_DATA set, the
D-Wave file is read too.
"""

import gzip
import os
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bornbench.data.files import read_bits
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


def main():
    pin_to_one_core()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, path, *layout in cases(Path(folder)):
            contenders = {
                "bornbench": partial(read_bits, path),
                "pandas": partial(with_pandas, path, *layout, "c"),
                "pandas, pyarrow": partial(with_pandas, path, *layout, "pyarrow"),
                "loadtxt": partial(with_numpy, path, *layout),
            }
            ours, *peers = best_times(contenders, repeats=2).values()
            rows.append([name, ours, *peers, ratio(min(peers) / ours, 2)])
    print_table("Seconds to read", ["File", *contenders, "Against the best"], rows)


if __name__ == "__main__":
    main()
