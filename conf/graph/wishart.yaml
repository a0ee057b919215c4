# A dense glass with two planted ground states, which a run must find.
_target_: bornbench.mrf.hard_families.Wishart
