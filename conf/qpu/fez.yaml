# IBM Fez, a 156-qubit Heron, from its calibration snapshot. Needs the ibm extra.
_target_: bornbench.backends.qpu.CalibratedQpu
name: fez
