# Population annealing: independent populations, cooled on a schedule that pilots choose.
_target_: bornbench.samplers.population_annealing.PopulationAnnealing
