# A path on n variables.
_target_: bornbench.mrf.families.RandomGraph
family: chain
