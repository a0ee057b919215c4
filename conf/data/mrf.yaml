# Independent draws from the model that graph= chooses.
_target_: bornbench.data.mrf_draws.MrfDraws
