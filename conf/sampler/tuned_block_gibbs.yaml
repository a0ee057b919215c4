# Block Gibbs on blocks grown along strong couplings: a step redraws every variable.
_target_: bornbench.samplers.tuned_block_gibbs.TunedBlockGibbs
