# Single-site Gibbs: a step redraws one random variable.
_target_: bornbench.samplers.gibbs.Gibbs
