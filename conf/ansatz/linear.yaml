# A CX from each qubit to the next.
_target_: bornbench.circuits.ansatz.Linear
