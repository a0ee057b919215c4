# A mixture of independent bits, fitted by EM.
_target_: bornbench.generators.mixture.Mixture
