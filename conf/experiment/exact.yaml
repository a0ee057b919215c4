# Exact ln Z, marginals and entropy of one model.
_target_: bornbench.experiments.exact.Exact
