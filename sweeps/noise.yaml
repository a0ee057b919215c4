# @package _global_
# Each quantum sampler as Fez's errors fall, with and without mitigation, beside uniform bits.
tables: [noise]
figures: [noise]
n: 4
cases:
  - [sampler=amplitude]
  - [sampler=qcgm, sampler.ancillas=1, sampler.merge=true]
  - ["sampler=vqc,hybrid"]
  - [sampler=quantum_mcmc, sampler.draws=1000, sampler.burn_in=100]
hydra:
  sweeper:
    params:
      experiment: ess
      graph: heavy_hex,dense_glass
      backend: qpu
      backend.mitigation: true
      qpu: fez
      qpu.error_scale: 1,0.3,0.1,0.01
