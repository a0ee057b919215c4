# Two cliques of n // 3, joined by a path.
_target_: bornbench.mrf.families.RandomGraph
family: barbell
