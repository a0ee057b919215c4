# As many CX gates as clique has, on random pairs.
_target_: bornbench.circuits.ansatz.Random
