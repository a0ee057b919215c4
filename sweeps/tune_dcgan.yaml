# @package _global_
# Search a small DCGAN's training at validation times, and score the winner at the test times.
search:
  trials: 16
  startup: 8
  parallel: 2
  minimize: overall_error_validation
  prune_on: anchor_error
  prune_after: 0.4
  test: {seed: "range(10,13)"}
  space:
    train.lr: tag(log, interval(5e-4, 2e-2))
    train.lr_ratio: tag(log, interval(0.25, 4))
    train.r1: tag(log, interval(0.03, 30))
    train.shift: choice(0.03125, 0.0625, 0.125, 0.25)
hydra:
  sweeper:
    params:
      experiment: turbulence
      model: dcgan
      data: kolmogorov
      train.steps: 1200
