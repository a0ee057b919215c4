# @package _global_
# MMD and CCI against QCLI for three learner sizes: Figs. 3 and 4 of the IQP paper.
tables: [support_mismatch]
figures: [mmd_against_qcli, cci_against_qcli]
hydra:
  sweeper:
    params:
      experiment: support_mismatch
      experiment.push: spsa,gradient
      experiment.target_gates: 140,280,420,560,700,875,1050
      experiment.qcli_goal: 0.04,0.15,0.3,0.7
      experiment.learner_gates: 50,100,150
