# @package _global_
# MPS fidelity by size and bond dimension: Table IX, Fig. 7.
tables: [mps_scaling]
figures: [mps_scaling]
hydra:
  sweeper:
    params:
      experiment: mps_scaling
      graph: erdos_renyi
      n: 12,24,32,40
      chi: 8,16,32
      seed: 0,1,2
