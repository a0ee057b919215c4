# A Born machine on a matrix product state, trained by maximum likelihood.
_target_: bornbench.generators.mps.MpsBorn
