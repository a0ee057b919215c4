# FAULTY, for comparison only: the paper's tuned blocks, which leave most variables frozen.
_target_: bornbench.samplers.two_blocks.TwoBlocksAsPublished
