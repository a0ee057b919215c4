# @package _global_
# Train one model on a few snapshots of a flow, and score its fields at other times.
defaults:
  - override /data: kolmogorov
experiment:
  _target_: bornbench.experiments.turbulence.Turbulence
