# @package _global_
# Three entanglement strategies on 36 instances: Table V, Figs. 4 and 5.
tables: [entanglement, entanglement_gains]
figures: [gain_against_density, entanglement]
hydra:
  sweeper:
    params:
      experiment: entanglement
      graph: barbell,chain,erdos_renyi,two_clique
      n: 10,12,14
      seed: 0,1,2
      ansatz: linear,clique,full
