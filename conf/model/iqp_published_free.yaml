# The same with a latent that is free to converge: more correlation, a far worse histogram.
_target_: bornbench.generators.iqp_published.IqpPublished
latent_lr: 0.001
bandwidths: [0.5]
