# @package _global_
# Search how to train a VQC on 2,000 gradients, and test the winner on fresh instances.
search:
  trials: 30
  maximize: fidelity
  prune_on: best_infidelity
  prune_after: 0.5
  test: {seed: "range(200,208)"}
  space:
    train.loss: choice(infidelity, kl, forward_kl, squared_error)
    train.optimizer: choice(lbfgs, adam)
    train.steps: tag(log, int(interval(10, 500)))
    train.lr: tag(log, interval(0.01, 1))
    train.hop: interval(0.2, 3.2)
    train.tolerance: tag(log, interval(1e-8, 1e-2))
hydra:
  sweeper:
    params:
      experiment: entanglement
      graph: erdos_renyi,two_clique,barbell,chain
      n: 12
      seed: 100,101
      train.budget: 2000
