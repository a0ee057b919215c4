# @package _global_
# Search the autoregressive networks' size and training, and score the winner on the test shots.
search:
  trials: 30
  maximize: log_likelihood_validation
  prune_on: validation_loss
  prune_after: 0.3
  test: {seed: "range(10,15)"}
  space:
    model.hidden: tag(log, int(interval(32, 1024)))
    model.penalty: tag(log, interval(1e-3, 1))
    train.lr: tag(log, interval(3e-3, 0.15))
    train.batch: choice(64, 128, 256, 512)
hydra:
  sweeper:
    params:
      experiment: generative
      experiment.test_seed: 0
      model: autoregressive
      data: blobs
      n: 16
