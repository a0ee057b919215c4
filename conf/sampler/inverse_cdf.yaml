# Exact independent draws from the table of all states, for small models.
_target_: bornbench.samplers.inverse_cdf.InverseCdf
