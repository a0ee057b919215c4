# Figures as the papers print them. They stand beside ours in tables and never feed a result.

# "An End-to-End Hybrid Quantum-Classical Sampling Workflow for Discrete Markov Random Fields"
ess_ratios: # Table I, means
  gibbs: 16.35
  block_gibbs: 7.29
  tuned_block_gibbs: 1.82
  parallel_tempering: 1.79
ess_rates: # Table II, amortized
  amplitude: 487706
  inverse_cdf: 17683598
  gibbs: 3.43
  block_gibbs: 0.089
  tuned_block_gibbs: 0.120
  parallel_tempering: 2080
