# Exact independent draws by junction tree, for models of any size and small width.
_target_: bornbench.samplers.junction_tree.JunctionTree
