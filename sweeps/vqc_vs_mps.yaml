# @package _global_
# A depth-3 VQC against an MPS of bond 2: Tables IV and VIII, Fig. 6.
tables: [vqc_vs_mps, costs]
figures: [vqc_vs_mps]
hydra:
  sweeper:
    params:
      experiment: entanglement,mps_scaling
      graph: erdos_renyi
      n: 8,10,12
      chi: 2
