# Metropolis: a step proposes a uniform state of all the variables.
_target_: bornbench.samplers.metropolis.UniformMetropolis
