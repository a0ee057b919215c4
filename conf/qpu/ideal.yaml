# All pairs connected, no errors, and no wait between shots. Needs no Qiskit.
_target_: bornbench.backends.qpu.IdealQpu
