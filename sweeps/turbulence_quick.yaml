# @package _global_
# Every model of a flow beside the controls, briefly trained: a first look, not a ranking.
tables: [turbulence]
figures: [turbulence]
cases:
  - [model=iqp]
  - [model=iqp_published, train.steps=3000]
  - [model=rbm, train.steps=3000]
  # Tuned for this length of training: see docs/reference/tuning.md.
  - [model=dcgan, model.size=small, train.steps=1200, train.lr=0.007, train.lr_ratio=0.35, train.r1=0.1, train.shift=0.03125]
  - ["model=anchor_interpolation,anchor_spline,anchor_mean"]
hydra:
  sweeper:
    params:
      experiment: turbulence
      data: kolmogorov
