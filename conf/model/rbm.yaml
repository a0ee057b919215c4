# A restricted Boltzmann machine, trained by persistent contrastive divergence.
_target_: bornbench.generators.rbm.Rbm
