# A CX on each pair of variables that share a factor.
_target_: bornbench.circuits.ansatz.Clique
