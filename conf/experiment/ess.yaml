# One sampler on one MRF: effective sample size, speed and distance from the truth.
_target_: bornbench.experiments.ess.Ess
