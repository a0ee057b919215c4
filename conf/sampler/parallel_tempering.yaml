# Parallel tempering: a step sweeps 8 replicas, at betas from 1 down to 0.1.
_target_: bornbench.samplers.parallel_tempering.ParallelTempering
