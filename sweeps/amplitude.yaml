# @package _global_
# Amplitude encoding of chains, on two simulators: Table III.
tables: [amplitude]
hydra:
  sweeper:
    params:
      experiment: amplitude
      graph: chain
      n: 8,10,12
      backend: native,aer
