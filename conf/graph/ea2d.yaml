# A Gaussian spin glass on an open square lattice. n is a square.
_target_: bornbench.mrf.hard_families.EA2D
