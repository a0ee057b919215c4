# Prepare one model's state on a backend, and check it against enumeration.
_target_: bornbench.experiments.amplitude.AmplitudeCheck
