# Two cliques of n // 4, joined by a path.
_target_: bornbench.mrf.families.RandomGraph
family: barbell_path
