"""What a small run costs when its kernels must be compiled, and once they are cached.

    python benchmarks/startup.py [part of a command ...]

The commands share one cache, empty at first, so each later one compiles only what is new to it.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

from common import print_table

COMMANDS = [
    "sampler=gibbs",
    "sampler=sweep_gibbs",
    "sampler=block_gibbs",
    "sampler=tuned_block_gibbs",
    "sampler=parallel_tempering",
    "sampler=inverse_cdf",
    "sampler=amplitude",
    "sampler=junction_tree",
    "sampler=mps",
    "experiment=exact n=20",
    "experiment=mean_field",
    "experiment=loopy_bp",
]


def seconds(command, cache):
    """Wall and CPU time of one run, in a new folder."""
    with tempfile.TemporaryDirectory() as folder:
        start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [sys.executable, "-m", "src.run", *command.split()],
            cwd=folder,
            env=os.environ | {"NUMBA_CACHE_DIR": cache},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def main(wanted):
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        for command in COMMANDS:
            if not wanted or any(part in command for part in wanted):
                rows.append([command, *seconds(command, cache), *seconds(command, cache)])
                print(f"Timed {command}.", file=sys.stderr)
    headers = ["bornbench run", "first, wall", "first, CPU", "again, wall", "again, CPU"]
    print_table("Seconds for a small run", headers, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
