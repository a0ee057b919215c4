# An IQP circuit with a gate on each qubit and on each edge of `graph`.
_target_: bornbench.generators.iqp.IqpOnGraph
