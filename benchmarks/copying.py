"""How often the check for copying calls each kind of model a copy, on the given files of bits.

    python benchmarks/copying.py [file ...]

Each file is dealt 100 times. A sound model's draws are further rows of the file, up to a third.
"""

import numpy as np

from bornbench.data.bits import Bits
from bornbench.data.files import BitsFile
from bornbench.metrics.copying import check_copying
from common import files_of_bits

DEALS, DRAWS = 100, 2048
# The share of draws that are training rows, and the share of their bits that are flipped.
REPLAYERS = (0, 0), (1, 0), (1, 0.02), (1, 0.1), (0.5, 0), (0.1, 0), (0.1, 0.02)


def main() -> None:
    rng = np.random.default_rng(0)
    print("| File | " + " | ".join(f"{share:.0%}, {flips:.0%}" for share, flips in REPLAYERS))
    for path in files_of_bits():
        bits = BitsFile(path=path).load()
        rows, called = np.repeat(bits.rows, bits.counts, axis=0), np.zeros(len(REPLAYERS), int)
        count = min(DRAWS, len(rows) // 3)
        for _ in range(DEALS):
            fresh, rest = np.split(rng.permutation(rows), [count])
            held_out, train = np.split(rest, [len(rest) // 8])
            parts = Bits.of(train).distinct(), Bits.of(held_out).distinct()
            for kind, (share, flips) in enumerate(REPLAYERS):
                replayed = rng.choice(train, round(share * count))
                replayed ^= rng.random(replayed.shape) < flips
                draws = Bits.of(np.r_[replayed, fresh[len(replayed) :]])
                called[kind] += check_copying(draws, *parts, rng).copied
        print(f"| {path.name}, {count} draws | " + " | ".join(map(str, called)) + " |", flush=True)


if __name__ == "__main__":
    main()
