# Quantum-enhanced MCMC: a step proposes a shot of the state, evolved in a transverse field.
_target_: bornbench.samplers.quantum_mcmc.QuantumMcmc
