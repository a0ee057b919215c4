# A spin glass with J = -1 or 1 on IBM's qubit graph.
_target_: bornbench.mrf.hard_families.HeavyHex
