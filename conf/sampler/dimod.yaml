# Any dimod sampler, by sampler.class_name. Simulated annealing by default.
_target_: bornbench.samplers.dimod.DimodSampler
