# The critical Ising ferromagnet on a periodic square lattice. n is a square.
_target_: bornbench.mrf.hard_families.Ferromagnet
