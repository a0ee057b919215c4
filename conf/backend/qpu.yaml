# The noise of the chosen qpu, simulated on the routed circuit.
_target_: bornbench.backends.simulated_qpu.SimulatedQpu
