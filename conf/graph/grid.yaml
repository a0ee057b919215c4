# A square lattice with rows of ceil(sqrt(n)) and open borders.
_target_: bornbench.mrf.families.RandomGraph
family: grid
