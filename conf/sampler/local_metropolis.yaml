# Metropolis: a step proposes to change one random variable.
_target_: bornbench.samplers.metropolis.LocalMetropolis
