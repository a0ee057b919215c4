# The best product distribution for one MRF, scored against exact inference.
_target_: bornbench.experiments.approximations.MeanField
