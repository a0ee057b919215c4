"""Wall time and peak memory of whole commands, each in an empty folder, on all cores.

`python benchmarks/commands.py [word ...]` runs the commands that contain one of the words, and
shows what they print. Those on public files need BORNBENCH_PUBLIC_DATA. Kernels compile on first
use, so run the tests first.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import print_table

# The commands of one entry share a folder.
COMMANDS = [
    ["-m sweeps=ess", "-m sweeps=ess"],
    ["sampler=gibbs", "sampler=gibbs seed=1"],
    ["graph=grid n=100000 sampler=sweep_gibbs"],
    ["experiment=exact graph=file graph.path={data}/uai/Pedigree_11.uai"],
    ["graph=file graph.path={data}/uai/Segmentation_11.uai sampler=parallel_tempering"],
    ["-m sweeps=entanglement"],
    ["-m sweeps=mps_scaling"],
    [
        "experiment=correlation_map data=bits_file data.path={data}/bits/dwave_samples.zip"
        " data.count_column=1"
    ],
    ["experiment=correlation_map data=bits_file data.path={data}/bits/mnist_rand1k_28_thr50_z.npy"],
    ["experiment=generative data=bits_file data.path={data}/bits/mnist_rand1k_28_thr50_z.npy"],
    ["-m sweeps=support_mismatch"],
    ["experiment=turbulence model=iqp", "experiment=turbulence model=iqp_published"],
    ["-m sweeps=turbulence_quick"],
]


def measure(command: str, data: Path, folder: str, quiet: bool) -> tuple[float, float]:
    """Seconds, and the gigabytes of the largest process."""
    arguments = [word.format(data=data) for word in command.split()]
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "src.run", *arguments],
        cwd=folder,
        stdout=subprocess.DEVNULL if quiet else None,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9


def main(words: list[str]) -> None:
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    data = os.environ.get("BORNBENCH_PUBLIC_DATA")
    rows = []
    for commands in COMMANDS:
        text = " ".join(commands)
        if (words and not any(word in text for word in words)) or ("{data}" in text and not data):
            continue
        with tempfile.TemporaryDirectory() as folder:
            for command in commands:
                figures = measure(command, Path(data or "").resolve(), folder, quiet=not words)
                rows.append([command.replace("{data}/", ""), *figures])
    print_table("Whole commands", ["bornbench run", "seconds", "GB"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
