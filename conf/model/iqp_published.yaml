# The IQP paper's generator of fields: one core, and 50 angles adapted to each anchor.
_target_: bornbench.generators.iqp_published.IqpPublished
