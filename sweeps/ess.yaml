# @package _global_
# Six samplers on the MRF paper's 60 instances: Tables I and II, Figs. 1 and 2.
tables: [ess_ratios, ess_rates, ess_mixing]
figures: [ess_by_family, ess_against_mixing]
hydra:
  sweeper:
    params:
      experiment: ess
      graph: chain,erdos_renyi,two_clique,barbell,barbell_path
      n: 8,10,12
      seed: 0,1,2,3
      sampler: amplitude,inverse_cdf,gibbs,block_gibbs,tuned_block_gibbs,parallel_tempering
