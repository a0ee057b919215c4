# Exact draws by rejection from uniform states: the classical control of qcgm.
_target_: bornbench.samplers.rejection.Rejection
