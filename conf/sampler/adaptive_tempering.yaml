# Parallel tempering that tunes its own ladder and moves, and runs until its worst ESS is 200.
_target_: bornbench.samplers.adaptive_tempering.AdaptiveTempering
