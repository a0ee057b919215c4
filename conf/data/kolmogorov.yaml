# The speed of two-dimensional forced turbulence, solved here once and cached.
_target_: bornbench.fields.kolmogorov.Kolmogorov
