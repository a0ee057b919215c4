# Two cliques of n // 2, joined.
_target_: bornbench.mrf.families.RandomGraph
family: two_clique
