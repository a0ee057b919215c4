# The control: each bit on its own, at its smoothed frequency.
_target_: bornbench.generators.independent.Independent
