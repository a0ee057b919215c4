# Shots of a deep random circuit.
_target_: bornbench.data.circuit_shots.RandomCircuit
