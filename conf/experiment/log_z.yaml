# @package _global_
# ln Z by an annealing sampler, with its standard error and the exact value if there is one.
defaults:
  - override /sampler: population_annealing
experiment:
  _target_: bornbench.experiments.log_z.LogZ
