# Gibbs sampling in which one step redraws every free variable in turn, many chains at once.
_target_: bornbench.samplers.sweep_gibbs.SweepGibbs
