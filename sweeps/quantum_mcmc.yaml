# @package _global_
# Quantum-enhanced MCMC: its exact gap against its paper's rivals, then its rate against stronger ones.
tables: [gap_scaling, mixing_rates]
figures: [gap_scaling, mixing_rates]
cases:
  - - experiment=spectral_gap
    - experiment.instances=100
    - sampler=quantum_mcmc,local_metropolis,uniform_metropolis,sweep_gibbs
    - n=3,4,5,6,7,8
  - - experiment=ess
    - sampler=quantum_mcmc
    - sampler.trotter_step=0.8
    - sampler.target_ess=500
    - &sizes n=4,6,8,10,12
    - &seeds seed=0,1,2,3,4,5,6,7,8,9
  - - experiment=ess
    - sampler=local_metropolis,uniform_metropolis,sweep_gibbs,parallel_tempering,adaptive_tempering
    - sampler.target_ess=500
    - sampler.max_updates=3e8
    - *sizes
    - *seeds
hydra:
  sweeper:
    params:
      graph: dense_glass
