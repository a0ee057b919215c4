# @package _global_
# How many snapshots a DCGAN needs to match the IQP models on 11: Fig. 8 of the IQP paper.
tables: [turbulence]
figures: [dcgan_scaling]
cases:
  - [model=dcgan, "model.size=small,medium,large", "experiment.anchors=10,30,50,70,90,100"]
  - [model=iqp]
  - [model=iqp_published, "model.max_weight=6,7"]
  - ["model=anchor_interpolation,anchor_spline,anchor_mean", "experiment.anchors=10,11,30,50,70,90,100"]
hydra:
  sweeper:
    params:
      experiment: turbulence
      data: kolmogorov
