# The Sherrington-Kirkpatrick spin glass: all pairs, J ~ N(0, 1/n).
_target_: bornbench.mrf.hard_families.SK
