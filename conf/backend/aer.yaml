# Qiskit Aer's statevector simulator.
_target_: bornbench.backends.aer.Aer
