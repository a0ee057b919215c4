# Shots of your own OpenQASM or QPY circuit. Set sampler.path.
_target_: bornbench.samplers.circuit.CircuitFile
path: ???
