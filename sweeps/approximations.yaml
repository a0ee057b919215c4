# @package _global_
# A VQC against mean field and loopy belief propagation: Table VI.
tables: [approximate_fidelities, approximate_marginals]
hydra:
  sweeper:
    params:
      experiment: entanglement,mean_field,loopy_bp,amplitude
      graph: erdos_renyi
      n: 6,8,10
      seed: 0,1,2
