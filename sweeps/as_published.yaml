# @package _global_
# The paper's two FAULTY procedures, to show where its figures come from.
tables: [shift_rule_as_published, two_blocks_as_published]
hydra:
  sweeper:
    params:
      experiment: entanglement_as_published,ess
      sampler: two_blocks_as_published
      graph: erdos_renyi
      n: 8,10,12
