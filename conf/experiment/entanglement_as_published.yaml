# The paper's faulty procedure (the shift rule applied to the loss), to reproduce its figures.
_target_: bornbench.experiments.entanglement_as_published.EntanglementAsPublished
