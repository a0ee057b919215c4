# Shots of an IQP circuit with random gates.
_target_: bornbench.data.circuit_shots.IqpCircuit
