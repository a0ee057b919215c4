# Figures as the papers print them. They stand beside ours in tables and never feed a result.
#
#   setting    the values that a run's keys must have, if it has them, for the figures to be shown
#   instances  how many the paper averages; ours is compared only if it covers as many
#   rows       figures by row and column; [mean, margin] where the paper gives an interval
#   unjudged   columns that are shown and not compared
#   unlike     columns from another machine or other instances, which no count of agreements has
#   repeats    the table and column whose figures these are again, so that each is counted once
#   row        their row there, if it has another name
#   reasons    what the paper did otherwise, quoted only where the numbers differ

# "An End-to-End Hybrid Quantum-Classical Sampling Workflow for Discrete Markov Random Fields"
mrf_instances: &instances
  graph: [chain, erdos_renyi, two_clique, barbell, barbell_path]
  graph.potentials: pairwise
  graph.beta: 1.0
  backend: [native, aer, bluequbit]
vqc: &vqc
  <<: *instances
  ansatz: clique
  ansatz.depth: 3
  train.steps: [30, 40, 80, 200]
  train.budget: null
  train.shots: null
chains: &chains
  <<: *instances
  n: [8, 10, 12]
  seed: [0, 1, 2, 3]
  sampler.draws: 3000
  sampler.burn_in: 1000
  sampler.thin: 1
  sampler.replicas: 8
  sampler.min_beta: 0.1
  sampler.swap_interval: 10
  sampler.max_block: null
  sampler.max_table: null
  sampler.partitions: null
shift_rule: &shift_rule
  the paper's training applies the shift rule to the loss, and ours follows the true gradient
  (sweeps=as_published reruns the paper's)
cloud: &cloud the paper's times are those of a cloud simulator

ess_ratios: # Table I
  setting: *chains
  instances: 60
  unjudged: [median, minimum, maximum]
  note: Only the means are judged against the paper's, since only they have intervals. At small n
    some families are one graph; an interval counts such repeats as one instance.
  rows:
    gibbs: {mean: 16.35, median: 15.99, minimum: 8.24, maximum: 30.31}
    block_gibbs: {mean: 7.29, median: 6.78, minimum: 3.31, maximum: 18.30}
    tuned_block_gibbs: {mean: 1.82, median: 1.91, minimum: 1.03, maximum: 2.43}
    parallel_tempering: {mean: 1.79, median: 1.80, minimum: 1.43, maximum: 2.21}
  reasons:
    - rows: [tuned_block_gibbs]
      text: the paper's tuned blocks update only the two largest cliques, and ours every variable
    - rows: [parallel_tempering]
      text: our sweep visits each variable once, while n visits to random variables give about
        1.8 even without tempering
ess_rates: # Table II
  setting: *chains
  instances: 60
  unlike: [rate while sampling, rate with set-up]
  note: Rates depend on the machine and on the implementation.
  rows:
    amplitude: {rate while sampling: 14478397, rate with set-up: 487706}
    inverse_cdf: {rate while sampling: 19425750, rate with set-up: 17683598}
    gibbs: {rate while sampling: 3.43, rate with set-up: 3.43}
    block_gibbs: {rate while sampling: 0.089, rate with set-up: 0.089}
    tuned_block_gibbs: {rate while sampling: 0.120, rate with set-up: 0.120}
    parallel_tempering: {rate while sampling: 2080, rate with set-up: 2080}
  reasons:
    - rows: [gibbs, block_gibbs, tuned_block_gibbs]
      text: the paper's Gibbs rows divide the ESS per draw by the seconds, not the whole ESS
    - rows: [amplitude]
      text: the paper draws from the exact table, and we simulate a circuit
ess_mixing: # Fig. 2
  setting: *chains
  instances: 60
  rows: {gibbs: {R²: 0.00036}}
  reasons:
    - text: the paper does not define its proxy, and ours is the exact relaxation time
amplitude: # Table III
  setting: {<<: *instances, graph: chain, experiment.shots: null}
  unlike: [simulator time (s)]
  rows:
    "8": {fidelity: 1.0, TV: 0.0, simulator time (s): 2.92}
    "10": {fidelity: 1.0, TV: 0.0, simulator time (s): 3.91}
    "12": {fidelity: 1.0, TV: 0.0, simulator time (s): 12.71}
  reasons: [{columns: [simulator time (s)], text: *cloud}]
vqc_vs_mps: # Table IV
  setting: &table_iv {<<: *vqc, graph: erdos_renyi, seed: 0, chi: 2}
  rows:
    "8": {VQC fidelity: 0.306, MPS fidelity: 0.990, gap: -0.684, VQC compression: 10.7}
    "10": {VQC fidelity: 0.210, MPS fidelity: 0.958, gap: -0.748, VQC compression: 34.1}
    "12": {VQC fidelity: 0.165, MPS fidelity: 0.878, gap: -0.713, VQC compression: 113.8}
  reasons:
    - {columns: [VQC fidelity, gap], text: *shift_rule}
    - columns: [MPS fidelity]
      text: the paper simulates a circuit at that bond, and we fit the MPS to the model itself
costs: # Table VIII
  setting: *table_iv
  unlike: [VQC time, MPS time, ratio]
  rows:
    "8": {VQC time: 212, MPS time: 84, ratio: 2.5}
    "10": {VQC time: 320, MPS time: 101, ratio: 3.2}
    "12": {VQC time: 421, MPS time: 133, ratio: 3.2}
  reasons: [{text: *cloud}]
shift_rule_as_published: # Table IV
  repeats: [vqc_vs_mps, VQC fidelity]
  setting: {<<: *table_iv, experiment.steps: 30, experiment.lr: 0.03}
  rows: {"8": {fidelity: 0.306}, "10": {fidelity: 0.210}, "12": {fidelity: 0.165}}
two_blocks_as_published: # Table I
  repeats: [ess_ratios, mean]
  row: tuned_block_gibbs
  setting: *chains
  instances: 60
  rows: {two_blocks_as_published: {"tau, chain by chain": 1.82}}
entanglement: # Table V
  setting: &table_v
    <<: *vqc
    graph: [barbell, chain, erdos_renyi, two_clique]
    n: [10, 12, 14]
    seed: [0, 1, 2]
    ansatz: [linear, clique, full]
  instances: 36
  rows: {linear: {fidelity: 0.217}, clique: {fidelity: 0.217}, full: {fidelity: 0.220}}
  reasons: [{text: *shift_rule}]
entanglement_gains: # Table V and Fig. 4
  setting: *table_v
  instances: 36
  unjudged: [R²]
  rows:
    clique: {gain in fidelity: -2.28e-4, slope on density: -2.62e-4, R²: 6.6e-4}
    full: {gain in fidelity: 2.58e-3}
  reasons: [{text: *shift_rule}]
approximate_fidelities: # Table VI
  setting: &table_vi
    <<: *vqc
    graph: erdos_renyi
    experiment.steps: 1000
    experiment.shots: null
  unlike: [VQC fidelity, mean-field fidelity, amplitude encoding]
  note: &unnamed The paper does not name the instances behind this table.
  rows:
    "6": {VQC fidelity: 0.744, mean-field fidelity: 0.710, amplitude encoding: 1.0}
    "8": {VQC fidelity: 0.664, mean-field fidelity: 0.787, amplitude encoding: 1.0}
    "10": {VQC fidelity: 0.556, mean-field fidelity: 0.606, amplitude encoding: 1.0}
approximate_marginals: # Table VI
  setting: *table_vi
  unlike: [VQC error, mean-field error, loopy BP error]
  note: *unnamed
  rows:
    "6": {VQC error: 0.109, mean-field error: 0.149, loopy BP error: 0.145}
    "8": {VQC error: 0.096, mean-field error: 0.124, loopy BP error: 0.124}
    "10": {VQC error: 0.111, mean-field error: 0.156, loopy BP error: 0.156}
hardness: # Table VII
  setting: {<<: *instances, graph: erdos_renyi, seed: [0, 1, 2]}
  instances: 3
  rows:
    "8": {head mass: 0.977, entropy (bits): 2.93, largest probability: 0.351}
    "10": {head mass: 0.997, entropy (bits): 3.55, largest probability: 0.277}
    "12": {head mass: 1.000, entropy (bits): 4.26, largest probability: 0.231}
vqc_scaling: # Fig. 3, as far as its caption gives values
  setting: {<<: *vqc, graph: erdos_renyi}
  note: In the paper, fidelity at depth 3 levels off between 0.44 and 0.49 from n = 10.
  rows: {"6 3": {compression: 1.8}, "14 3": {compression: 195}}
  reasons:
    - text: the paper's figures here match two angles for each qubit and layer, and we have one
mps_scaling: # Table IX
  setting: {<<: *instances, graph: erdos_renyi}
  instances: 3
  rows:
    "12 8": {fidelity: [0.9936, 0.0019], compression: 3.12}
    "12 16": {fidelity: [0.9940, 0.0009], compression: 0.79}
    "12 32": {fidelity: [0.9939, 0.0015], compression: 0.20}
    "24 8": {fidelity: [0.2805, 0.0384], compression: 5891}
    "24 16": {fidelity: [0.4860, 0.0321], compression: 1481}
    "24 32": {fidelity: [0.6963, 0.0602], compression: 371}
    "32 8": {fidelity: [0.1508, 0.0359], compression: 1109237}
    "32 16": {fidelity: [0.3527, 0.0519], compression: 278460}
    "32 32": {fidelity: [0.7134, 0.0256], compression: 69760}
    "40 8": {fidelity: [0.0793, 0.0259], compression: 224573453}
    "40 16": {fidelity: [0.2218, 0.0433], compression: 56327440}
    "40 32": {fidelity: [0.7209, 0.0588], compression: 14104983}
  reasons:
    - columns: [fidelity]
      rows: ["24 8", "24 16", "24 32", "32 8", "32 16", "32 32", "40 8", "40 16", "40 32"]
      text: above n = 20 the paper compares two finite samples of a stand-in circuit, and we score
        the MPS against the model
    - columns: [compression]
      text: the paper's figures match a full bond at every site, and we count the entries stored

# "Toward Generative Quantum Utility via Correlation-Complexity Map"
support_mismatch: # Fig. 3
  setting:
    experiment.qubits: 16
    experiment.target_weight: 4
    experiment.shots: 10000
    experiment.learner_gates: [50, 100, 150]
    train.optimizer: adam
    train.steps: 5000
    train.lr: 0.0001
  trend: falls # the largest MMD, as QCLI rises
turbulence: # Table 2, by model, size and training snapshots
  setting:
    data: kolmogorov
    experiment.held_out_end: 0.0
    experiment.test_times: 200
    experiment.x_bits: 6
    experiment.y_bits: 6
    experiment.value_bits: 6
    model.latent_size: 50
    train.steps: [null, 30000]
  unlike: [pdf_js, conv_mmd2]
  note: The paper's figures are on its own data, a cylinder wake, and its own random encoder.
  rows:
    rbm 11: {pdf_js: 0.168770, conv_mmd2: 1.472481}
    iqp_published 6 11: {pdf_js: 0.023784, conv_mmd2: 0.952420}
    iqp_published 7 11: {pdf_js: 0.022084, conv_mmd2: 0.942267}
    dcgan small 11: {pdf_js: 0.366758, conv_mmd2: 1.397969}
    dcgan medium 11: {pdf_js: 0.328273, conv_mmd2: 1.407441}
    dcgan large 11: {pdf_js: 0.244852, conv_mmd2: 1.446292}
    dcgan small 100: {pdf_js: 0.135584, conv_mmd2: 1.327760}
    dcgan medium 100: {pdf_js: 0.027695, conv_mmd2: 0.895912}
    dcgan large 100: {pdf_js: 0.012204, conv_mmd2: 0.964874}
  reasons:
    - text: the flows differ, and the paper gives neither its learning rates nor its decoder

# Layden et al., "Quantum-enhanced Markov chain Monte Carlo", Nature 619, 282
gap_scaling:
  setting:
    graph: dense_glass
    graph.beta: 1.0
    sampler.qubits: null
    sampler.trotter_step: [null, 0.0]
  unjudged: [k]
  note: >-
    The paper's k is for n = 3 to 10 and 500 instances of its own, with the error that it prints.
  rows:
    quantum_mcmc: {k: [0.264, 0.004]}
    local_metropolis: {k: [0.94, 0.04]}
    uniform_metropolis: {k: [0.948, 0.007]}
