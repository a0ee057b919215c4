"""`python -m src.run ...` is `bornbench run ...`."""

import sys

from bornbench.harness.cli import main
from bornbench.harness.interrupts import leave

if __name__ == "__main__":
    leave(main(["run", *sys.argv[1:]]))
