# @package _global_
# Search an IQP circuit's training on validation shots, and score the winner on the test shots.
search:
  trials: 30
  minimize: loss_validation # the negative log-likelihood, or MMD where there is none
  prune_on: validation_loss
  prune_after: 0.3
  test: {seed: "range(10,15)"}
  space:
    train.sparsity: tag(log, interval(0.05, 5))
    train.lr: tag(log, interval(3e-4, 0.1))
    model.start_scale: interval(0, 2)
    model.start_noise: tag(log, interval(0.01, 2))
hydra:
  sweeper:
    params:
      experiment: generative
      experiment.test_seed: 0
      model: iqp
      data: blobs
      n: 16
