# A quimb matrix product state.
_target_: bornbench.backends.quimb.Quimb
