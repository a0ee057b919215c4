# Shots from a trained variational circuit, on the chosen backend. Approximate.
_target_: bornbench.samplers.vqc.Vqc
