# Train one model on bitstrings, and score it on held-out shots by MMD and likelihood.
_target_: bornbench.experiments.generative.Generative
