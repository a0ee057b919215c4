# Qiskit Aer's matrix product state simulator.
_target_: bornbench.backends.aer.AerMps
