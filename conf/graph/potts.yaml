# The critical q-state Potts model on a periodic square lattice. n is a square.
_target_: bornbench.mrf.hard_families.Potts
