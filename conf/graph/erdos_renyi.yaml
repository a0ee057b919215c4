# Each pair of variables is an edge with probability 1/2.
_target_: bornbench.mrf.families.RandomGraph
family: erdos_renyi
