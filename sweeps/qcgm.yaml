# @package _global_
# QCGM's fidelity and success against size, ideal and noisy, beside rejection and uniform bits.
tables: [qcgm]
figures: [qcgm]
cases:
  - ["sampler=qcgm,rejection", "n=2,3,4,5,6,10,20,30"]
  - [sampler=qcgm, backend=qpu, qpu=fez, "n=2,3,4,5,6"]
hydra:
  sweeper:
    params:
      experiment: ess
      graph: chain
      graph.beta: 0.25
      seed: 0,1,2
