# @package _global_
# VQC fidelity and compression by size and depth: Fig. 3.
tables: [vqc_scaling]
figures: [vqc_scaling]
hydra:
  sweeper:
    params:
      experiment: entanglement
      graph: erdos_renyi
      n: 6,8,10,12,14
      ansatz.depth: 1,2,3,5
      seed: 0,1,2
