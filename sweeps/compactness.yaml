# @package _global_
# Error against size for every model of a flow, with the IQP paper's 31k and 63k among them.
tables: [compactness]
figures: [compactness]
cases:
  # The last three are the sizes of rbm and of the two iqp_published.
  - ["model=iqp,dct,dmd", "model.budget=1500,4500,12488,31680,63504"]
  - [model=pod, "model.budget=4500,12488,31680,63504"]
  - ["model=iqp,anchor_interpolation,anchor_spline,anchor_mean"]
  # Trained in full, as in sweeps=turbulence.
  - [model=iqp_published, "model.max_weight=6,7"]
  - [model=rbm]
  - [model=dcgan, model.size=small]
hydra:
  sweeper:
    params:
      experiment: turbulence
      data: kolmogorov
