# Independent draws from the model that graph= chooses.
_target_: bornbench.samplers.mrf_draws.MrfDraws
