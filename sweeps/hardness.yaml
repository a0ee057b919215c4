# @package _global_
# How concentrated the distributions are: Table VII.
tables: [hardness]
hydra:
  sweeper:
    params:
      experiment: exact
      graph: erdos_renyi
      n: 8,10,12
      seed: 0,1,2
