# BlueQubit's cloud statevector simulator. Needs BLUEQUBIT_API_TOKEN.
_target_: bornbench.backends.bluequbit.BlueQubit
