# Our own statevector simulator.
_target_: bornbench.backends.native.Native
