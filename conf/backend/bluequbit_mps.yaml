# BlueQubit's cloud MPS simulator, shots only. Needs BLUEQUBIT_API_TOKEN.
_target_: bornbench.backends.bluequbit.BlueQubitMps
