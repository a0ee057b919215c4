# A CX on every pair of qubits.
_target_: bornbench.circuits.ansatz.Full
