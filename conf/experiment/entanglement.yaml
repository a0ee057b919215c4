# Train one variational circuit on one MRF, and score it against enumeration.
_target_: bornbench.experiments.entanglement.Entanglement
