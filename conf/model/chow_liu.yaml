# The tree of pairwise dependences that fits best.
_target_: bornbench.generators.chow_liu.ChowLiu
