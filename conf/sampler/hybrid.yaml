# A VQC or an MPS proposes, and Metropolis with local moves corrects it. Exact in the limit.
_target_: bornbench.samplers.hybrid.Hybrid
