# Independent draws from a matrix product state of bond chi, which approximates the model.
_target_: bornbench.samplers.mps.MpsSampler
