# A data set's place on the correlation map, and IQP's lead there over the best classical model.
_target_: bornbench.experiments.map_check.MapCheck
