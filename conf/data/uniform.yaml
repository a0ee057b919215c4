# Fair, independent bits.
_target_: bornbench.data.uniform.Uniform
