# Loopy belief propagation on one MRF, scored against exact inference.
_target_: bornbench.experiments.approximations.LoopyBp
