# A Gaussian spin glass on a periodic cubic lattice. n is a cube.
_target_: bornbench.mrf.hard_families.EA3D
