# What each column of a report means. A metric is filed under its range, which its intervals stay
# in, and then under the direction in which it is better.
metrics:
  share:
    higher:
      fidelity: Overlap with the true distribution, from 0 to 1 for a perfect match.
      validity: Share of the draws that obey the data's rule.
      coverage: Share of the valid rows unseen in training that the draws reach.
      success_rate: Share of the attempts that are kept.
      error_free_chance: Chance that no gate or readout of a shot goes wrong.
      spectral_gap: One less the second eigenvalue of a step. A chain mixes in about 1/gap steps.
    lower:
      tv: Total variation distance from the true distribution, from 0 to 1.
      marginal_mae: Mean error in the probability of a single variable's state.
      marginal_max_error: Largest error in the probability of a single variable's state.
      impossible_share: Share of the draws that the model rules out.
      impossible_mass: Probability given to states that the model rules out.
      classifier_accuracy: How often a classifier tells draws from real rows. Chance is 0.5.
      pdf_js: Jensen-Shannon divergence between the histograms of generated and true values.
      copy_rate: Share of the draws that equal a training row, or nearly do.
    neither:
      converged: Share of the runs that passed their checks.
      verified: Share of the runs that passed their checks against the exact answer.
      copied: Share of the runs that repeat their training rows.
      untrained: Share of the runs that kept their starting parameters.
      simulated: Share of the runs whose draws came from a circuit simulator.
      misread: 1 if another reading of the file fits the model far better.
      promising: Whether the data have structure beyond independent bits and beyond a tree.
      cci_enough_rows: 1 if the data have enough rows for CCI to be judged.
      acceptance_rate: Share of the proposals that were accepted.
      spectral_gap_bound: A bound on the spectral gap.
      head_mass: Probability of the likeliest sixteenth of the states.
      max_prob: Probability of the likeliest state.
      density: Share of the pairs of variables that are joined by an edge.
      qcli: How far the data's spectrum of correlation orders is from that of random noise.
      cci: Share of the data's total correlation that the best tree of pairs misses.
      fidelity_product: Fidelity of independent variables with the true marginals.
  correlation:
    higher:
      correlation: Correlation of the generated field with the true one at the same time.
      fluctuation_correlation: Correlation with the true field, after the mean flow is taken off.
  positive:
    higher:
      ess: Effective sample size, the number of independent draws that the run is worth, judged by
        the number of ones in a draw.
      ess_worst: Effective sample size, the number of independent draws that the run is worth, on
        the worst of the quantities followed.
      ess_hamming: Effective sample size of the number of ones, with no cut for a failed check.
      ess_per_s: Effective draws (ess_worst) for each second of sampling.
      ess_per_s_amortized: Effective draws (ess_worst) for each second of set-up and sampling.
      ess_per_device_s: Effective draws (ess_worst) for each second that a quantum device would take.
      ess_per_update: Effective draws (ess_worst) for each variable redrawn.
      draws_per_s: Draws for each second of sampling.
      compression: The number of states over the numbers stored.
    lower:
      tau: Autocorrelation time, in draws for each effective draw.
      rhat: Split R-hat of the number of ones. It is near 1 where the chains agree.
      rhat_worst: The highest split R-hat of the quantities followed.
      kl: Kullback-Leibler divergence from the true distribution, in nats.
      correlation_max_error: Largest error in the correlation of two joined spins.
      worst_pattern_error: Largest error in the frequency of a pattern on a few bits.
      spectrum_error: Error in the field's power spectrum.
      structure_error: Error in the field's structure functions.
      seconds: Time taken, in seconds.
      train_seconds: Time to train or build, in seconds.
      setup_seconds: Time before the first draw, in seconds.
      sampling_seconds: Time to draw, burn-in included, in seconds.
      log_z_seconds: Time to estimate ln Z, in seconds.
      device_seconds: Time that a quantum device would take for the shots, in seconds.
      device_setup_seconds: Device time for pilot runs and training, in seconds.
      device_shots: Shots that a device would run, rejected ones included.
      updates: The number of variables redrawn.
      n_params: The number of parameters fitted.
      stored_params: The numbers that the model stores.
      n_gates: The number of gates.
      cx_count: The number of CX gates once the circuit is written out.
      two_qubit_gates: The number of two-qubit gates, once routed on the device.
      depth: The number of layers of two-qubit gates.
    neither:
      entropy_bits: Entropy of the distribution, in bits.
      width: Width of the elimination order. Exact inference costs about 2^width.
      bond: The largest bond of the matrix product state.
      iterations: The number of passes over the model.
      n_variables: The number of variables in the model.
      n_draws: The number of draws scored.
  real:
    higher:
      log_likelihood: Mean log probability of a row, in nats.
      lead: IQP's test log-likelihood less the best classical model's, in nats a row.
    lower:
      mmd2: Squared maximum mean discrepancy between generated and real rows.
      conv_mmd2: Squared maximum mean discrepancy between features of generated and true fields.
    neither:
      log_z: ln Z, the logarithm of the partition function.
      log10_z: The logarithm of the partition function, to base 10.
      log_z_estimate: The method's estimate of ln Z.
      log_z_error: The estimate of ln Z less the true value.
      log_z_error_in_se: The error in ln Z, in standard errors.
      mean_log_weight: Mean of ln P + ln Z.
      mean_energy: Mean energy.
      beta_eff: The inverse temperature that fits the draws best.
      beta_pseudo: The inverse temperature that best predicts each variable from the rest.
      mmd2_independent: Squared maximum mean discrepancy of independent bits with the right means.
      mmd2_noise: Squared maximum mean discrepancy that shot noise alone gives.

# Metrics named after another, {}. They share its range, and the first kind its direction too.
variants:
  scored:
    (.+)_test: "{} on held-out test rows."
    (.+)_validation: "{} on the validation data."
    (.+)_mitigated: "{} after readout errors are corrected."
    (.+)_unmitigated: "{} before readout errors are corrected."
    simulator_(.+): "{} of a circuit simulator, which says nothing of a quantum device."
  reference:
    (.+)_floor: "{} of a perfect method with as many draws."
    (.+)_uniform: "{} of uniformly random bits."
    (.+)_null: "{} of independent bits with the same means."
    (.+)_shuffled: "{} of the same values, shuffled."
    (.+)_(?:exact|expected): The exact value of {}.
    (.+)_initial: "{} before training."
    (.+)_lower: A lower bound on {}.
    (.+)_upper: An upper bound on {}.
    (.+?)_(?:\w+_)?control: "{} of a classical control that needs no training."
  spread:
    (.+)_se: The standard error of {}.
    (.+)_sd: The standard deviation of {}.

# Columns that are named by a pattern. {} is the name of a metric.
patterns:
  (.+) \(paper\): The published value of the column on its left.
  1/(.+), ratio: The rival's {} over the method's. Above 1 favours the method.
  (.+), ratio: The method's {} over the rival's.
  (.+), difference: The method's {} less the rival's.
  n=(\d+): The value on models of that many variables.
  over (.+): The row's value over that method's, instance by instance. Above 1 favours the row.
  control's (.+): The same score for the best classical control that stores no more numbers.
  control for (.+): That control, and the numbers that it stores.
  (\w+(?:\.\w+)+): The setting of that key.

columns:
  # What was run
  experiment: The kind of measurement.
  graph: The family of models, or a file.
  data: The data set.
  sampler: The method that makes the draws.
  model: The generator, or in a table of samplers the model that is sampled.
  method: The sampler or generator, with the settings that tell it from the others.
  ansatz: The pattern of the circuit's entangling gates.
  backend: What runs the circuits.
  qpu: The quantum device whose timing and errors are assumed.
  device: The quantum device whose timing is assumed.
  n: The number of variables or bits.
  variables: The number of variables in the model.
  seed: The random seed, which also fixes a generated instance.
  chi: The largest bond of the matrix product state.
  side: Whether the method is quantum, classical or a control.
  runs: How many runs the row has, by the outcome of their checks. Those after a plus have no results.
  remarks: Why the row is not ranked, or should be read with care.
  rank: Place in the ranking, from 1 for the best.
  # Verdicts
  times slower: The row's time over that of the method that the note names. Lower is better.
  times the error: The row's error over that of the method that the note names. Lower is better.
  behind by: How far the row's score trails that of the method that the note names.
  set-up (s): Seconds before the first draw, such as for tuning or training.
  steps a draw: Steps for each effective draw.
  growth k: Time grows as 2^(kn) with the number of variables, n. A smaller k scales better.
  fit: The sizes to which that growth was fitted.
  # Any sweep
  against: The rival that the method is compared with.
  pairs: The number of instances on which both were run.
  instances: The number of instances.
  verdict: For samplers, the weakest check behind the row. For data, what structure it has.
  run: The name of the run, as in MLflow.
  state: How the run ended.
  why: The run's own account.
  what they show: Two runs that cannot both be right.
  note: What the runs said.
  such as: One run that said it.
  key: A config key.
  values: The values that the runs gave it.
  metric: A metric that the run logged.
  value: Its value.
  code: A hash of the source and of the numerical libraries.
  last run: When the latest of these runs started.
  commit: The Git commit of the working folder.
  versions: Of Python and the libraries.
  machine: Platform, cores and threads.
  # Samplers
  mean: The mean of the ratios over instances.
  median: The median of the ratios.
  minimum: The smallest of the ratios.
  maximum: The largest of the ratios.
  worst series: The mean ratio, with the effective draws of the worst quantity followed.
  rate while sampling: Effective draws for each second of sampling.
  rate with set-up: Effective draws for each second of set-up and sampling.
  worst series, with set-up: The same rate for the worst quantity followed.
  ESS per update: Effective draws for each variable redrawn.
  ESS per second: Effective draws for each second of set-up and sampling.
  ESS per CPU second: Effective draws for each second of sampling on one core.
  ESS per device second: Effective draws for each second that a quantum device would take.
  slope: The slope of the least-squares line.
  R²: The share of the variance that the line explains.
  fastest: The sampler with most effective draws a second.
  fastest classical: Effective draws a second of the fastest classical sampler.
  samplers that passed: How many of those tried passed their checks on every instance.
  classical set-up (s): CPU seconds before the first shot.
  device set-up (s): Device seconds for pilot runs and training.
  k: The exponent of the fit 2^(-k n). A smaller one scales better.
  errors x: The device's error rates are multiplied by this.
  unmitigated: Total variation distance from the model, of the shots as they were read.
  mitigated: Total variation distance from the model, after readout errors are corrected.
  exact draws: Total variation distance of as many exact draws.
  uniform bits: Total variation distance of as many uniformly random states.
  error-free shots: Chance that no gate or readout of a shot goes wrong.
  of exact draws: Fidelity of as many exact draws.
  of uniform bits: Fidelity of as many uniformly random states.
  success rate: Share of the attempts that are kept.
  Z / 2^n: The success rate that theory predicts.
  # The MRF paper
  its floor: Fidelity of as many exact draws.
  TV: &tv Total variation distance from the true distribution, from 0 to 1.
  TV from the target: *tv
  TV floor: Total variation distance of as many exact draws.
  CX: The number of CX gates.
  simulator time (s): Seconds to build and simulate the circuit.
  VQC fidelity: Overlap of the variational quantum circuit (VQC) with the model, from 0 to 1.
  MPS fidelity: Overlap of the classical matrix product state (MPS) with the model, from 0 to 1.
  mean-field fidelity: Overlap of the mean-field approximation with the model, from 0 to 1.
  amplitude encoding: Fidelity of the circuit that loads the exact probabilities.
  product of marginals: Fidelity of independent variables with the true marginals.
  gap: The VQC's fidelity less the MPS's.
  VQC less mean field: The VQC's fidelity less mean field's, instance by instance.
  VQC compression: The number of states over the VQC's parameters.
  VQC size: The number of the VQC's parameters.
  MPS size: The numbers that the MPS stores.
  parameters: The number of parameters.
  VQC time: Seconds to train the variational quantum circuit on a simulator.
  MPS time: Seconds to build the matrix product state.
  ratio: The VQC's time over the MPS's.
  VQC error: Mean error in the variational quantum circuit's marginals.
  mean-field error: Mean error in mean field's marginals.
  loopy BP error: Mean error in the marginals of loopy belief propagation (BP).
  VQC less BP: The VQC's error less BP's, instance by instance.
  head mass: Probability of the likeliest sixteenth of the states.
  entropy (bits): Entropy of the model's distribution.
  largest probability: Probability of the likeliest state.
  error of one run: The standard error of one run's estimate of fidelity.
  tau, chain by chain: Autocorrelation time within each chain, which overlooks frozen variables.
  share converged: Share of the runs that passed their checks.
  gain in fidelity: Fidelity less that of linear entanglement, instance by instance.
  slope on density: How the gain grows with the share of pairs that are joined by an edge.
  # Data and generators
  bits: The number of bits in a row.
  rows: The number of rows.
  judged: The rows behind the verdict, where they are fewer.
  QCLI: How far the spectrum of correlation orders is from that of random noise.
  QCLI null: QCLI of independent bits with the same means.
  QCLI sd: The standard deviation of that null.
  QCLI is: Where the data's QCLI stands against its null.
  QCLI shuffled: QCLI of the same field with its cells shuffled.
  highest QCLI: The highest QCLI among the targets.
  CCI: Share of the total correlation that the best tree of pairs misses.
  CCI null: CCI of independent bits with the same means.
  CCI sd: The standard deviation of that null.
  CCI is: Where the data's CCI stands against its null.
  CCI shuffled: CCI of the same field with its cells shuffled.
  IQP envelope: Whether the data lie where IQP circuits of their width do.
  rival: The classical model that did best on the validation rows.
  IQP: Whether the interval of the lead is above 0, spans it or is below it.
  data sets: The number of data sets.
  wins: Data sets on which IQP is clearly ahead.
  ties: Data sets on which neither is clearly ahead.
  loses: Data sets on which IQP is clearly behind.
  predictor: The figure of the map that is correlated with the lead.
  from: The lower end of the 95% interval.
  to: The upper end of the 95% interval.
  push: How the target circuits were driven to a higher QCLI.
  learner_gates: The number of gates in the circuit that is trained.
  trend: Whether the learner's error rises or falls with the target's QCLI.
  rho: Spearman's rank correlation.
  p: The chance of so strong a rank correlation if there were none.
  MMD²: Squared maximum mean discrepancy between generated and real rows. Lower is better.
  independent: MMD² of independent bits with the right means.
  shot noise: MMD² that shot noise alone gives.
  floor: The target's power on parities for which the learner has no gate.
  under the floor: The number of learners whose MMD² is under that floor.
  log-likelihood: Mean log probability of a held-out row, in nats. Higher is better.
  worst pattern: Largest error in the frequency of a pattern on a few bits. Lower is better.
  classifier: How often a classifier tells draws from real rows. Chance is 0.5.
  numbers: The number of parameters fitted.
  size: The numbers that the model stores.
  snapshots: The number of frames that the model was trained on.
