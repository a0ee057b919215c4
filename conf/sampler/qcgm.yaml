# Exact draws by post-selection on an ancilla for each factor, on the chosen backend.
_target_: bornbench.samplers.qcgm.Qcgm
