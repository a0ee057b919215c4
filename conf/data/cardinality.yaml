# Strings with a fixed number of ones, which show whether a model generalises.
_target_: bornbench.data.rules.Cardinality
