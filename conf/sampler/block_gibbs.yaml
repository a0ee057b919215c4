# Block Gibbs: a step redraws one random maximal clique.
_target_: bornbench.samplers.block_gibbs.BlockGibbs
