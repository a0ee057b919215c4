# All pairs, with h and J ~ N(0, 1), unscaled.
_target_: bornbench.mrf.hard_families.DenseGlass
