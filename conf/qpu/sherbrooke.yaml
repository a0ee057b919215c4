# IBM Sherbrooke, a 127-qubit Eagle, from its calibration snapshot. Needs the ibm extra.
_target_: bornbench.backends.qpu.CalibratedQpu
name: sherbrooke
