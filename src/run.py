"""`python -m src.run ...` is `bornbench run ...`."""

import sys

from bornbench.harness.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
