# An IQP target pushed up in QCLI, and a learner that lacks most of its gates.
_target_: bornbench.experiments.support_mismatch.SupportMismatch
