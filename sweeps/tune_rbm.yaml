# @package _global_
# Search the RBM's size and training on validation shots, and score the winner on the test shots.
search:
  trials: 30
  minimize: loss_validation # the negative log-likelihood, at the worse end of its bracket
  prune_on: validation_loss
  prune_after: 0.3
  test: {seed: "range(10,15)"}
  space:
    model.hidden: tag(log, int(interval(16, 512)))
    train.lr: tag(log, interval(1e-3, 0.2))
    train.weight_decay: tag(log, interval(1e-6, 0.1))
    train.batch: choice(32, 64, 128)
    train.sweeps: range(1, 4)
hydra:
  sweeper:
    params:
      experiment: generative
      experiment.test_seed: 0
      model: rbm
      data: blobs
      n: 16
