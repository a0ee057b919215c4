# Qiskit Aer with depolarising and readout error.
_target_: bornbench.backends.aer.AerNoisy
