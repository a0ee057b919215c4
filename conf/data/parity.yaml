# Strings with an even number of ones, a rule that no fewer than all the bits show.
_target_: bornbench.data.rules.Parity
