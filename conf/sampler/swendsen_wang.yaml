# Cluster moves for Ising and Potts models: a step redraws every cluster of bonded variables.
_target_: bornbench.samplers.swendsen_wang.SwendsenWang
