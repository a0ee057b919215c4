# @package _global_
# Every model of a flow beside the controls, on three seeds: Table 2 of the IQP paper.
tables: [turbulence]
figures: [turbulence]
cases:
  - [model=iqp]
  - [model=iqp_published, "model.max_weight=6,7"]
  - [model=iqp_published_free]
  - [model=rbm]
  - [model=dcgan, "model.size=small,medium,large", "experiment.anchors=11,100"]
  - ["model=anchor_interpolation,anchor_spline,anchor_mean", "experiment.anchors=11,100"]
hydra:
  sweeper:
    params:
      experiment: turbulence
      data: kolmogorov
      seed: 0,1,2
