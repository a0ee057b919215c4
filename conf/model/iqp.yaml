# An IQP circuit with all gates up to a weight, or a random choice of them.
_target_: bornbench.generators.iqp.Iqp
