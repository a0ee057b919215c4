# Shots from a state-preparation circuit, on the chosen backend.
_target_: bornbench.samplers.amplitude.Amplitude
