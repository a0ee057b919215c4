# @package _global_
# The best of 3 trials of search_bowl: trial 0.
hydra:
  sweeper:
    params:
      experiment: bowl
      experiment.x: 0.5
seed: 0
experiment:
  x: 0.5
