# One matrix product state at bond chi, and its fidelity to the model.
_target_: bornbench.experiments.mps_scaling.MpsScaling
