# IQP's classical twin: the same gates, each flipping its bits at random.
_target_: bornbench.generators.bitflip.Bitflip
