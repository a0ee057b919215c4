# Masked networks that predict each bit from those before it, mixed over orders.
_target_: bornbench.generators.autoregressive.Autoregressive
