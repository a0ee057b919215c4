# The exact spectral gap of a chain, as a mean over experiment.instances seeds.
_target_: bornbench.experiments.spectral_gap.SpectralGap
