# Figures as the papers print them. They stand beside ours in tables and never feed a result.

# "An End-to-End Hybrid Quantum-Classical Sampling Workflow for Discrete Markov Random Fields"
mrf_instances:
  graph: [chain, erdos_renyi, two_clique, barbell, barbell_path]
  graph.potentials: pairwise
  graph.beta: 1.0
ess_ratios: # Table I, means
  gibbs: 16.35
  block_gibbs: 7.29
  tuned_block_gibbs: 1.82
  parallel_tempering: 1.79
ess_rates: # Table II, amortized
  amplitude: 487706
  inverse_cdf: 17683598
  gibbs: 3.43
  block_gibbs: 0.089
  tuned_block_gibbs: 0.120
  parallel_tempering: 2080

# From here on, `rows` are shown only for runs that agree with `setting`.
amplitude: # Table III
  setting: {graph: chain}
  rows:
    "8": {fidelity: 1.0, seconds: 2.92}
    "10": {fidelity: 1.0, seconds: 3.91}
    "12": {fidelity: 1.0, seconds: 12.71}
vqc_vs_mps: # Table IV
  setting: &table_iv {graph: erdos_renyi, seed: 0, ansatz: clique, ansatz.depth: 3, chi: 2}
  rows:
    "8": {VQC fidelity: 0.306, MPS fidelity: 0.990}
    "10": {VQC fidelity: 0.210, MPS fidelity: 0.958}
    "12": {VQC fidelity: 0.165, MPS fidelity: 0.878}
shift_rule_as_published: # Table IV
  setting: *table_iv
  rows: {"8": {fidelity: 0.306}, "10": {fidelity: 0.210}, "12": {fidelity: 0.165}}
two_blocks_as_published: # Table I
  setting: {}
  rows: {two_blocks_as_published: {"tau, chain by chain": 1.82}}
costs: # Table VIII
  setting: *table_iv
  rows: {"8": {VQC: 212, MPS: 84}, "10": {VQC: 320, MPS: 101}, "12": {VQC: 421, MPS: 133}}
entanglement: # Table V
  setting: {ansatz.depth: 3, n: [10, 12, 14]}
  rows: {linear: {fidelity: 0.217}, clique: {fidelity: 0.217}, full: {fidelity: 0.220}}
approximate_fidelities: # Table VI
  setting: {ansatz.depth: 3}
  rows:
    "6": {VQC: 0.744, mean field: 0.710}
    "8": {VQC: 0.664, mean field: 0.787}
    "10": {VQC: 0.556, mean field: 0.606}
approximate_marginals: # Table VI
  setting: {ansatz.depth: 3}
  rows:
    "6": {VQC: 0.109, mean field: 0.149, loopy BP: 0.145}
    "8": {VQC: 0.096, mean field: 0.124, loopy BP: 0.124}
    "10": {VQC: 0.111, mean field: 0.156, loopy BP: 0.156}
hardness: # Table VII
  setting: {graph: erdos_renyi}
  rows:
    "8": {head mass: 0.977, entropy (bits): 2.93, max probability: 0.351}
    "10": {head mass: 0.997, entropy (bits): 3.55, max probability: 0.277}
    "12": {head mass: 1.000, entropy (bits): 4.26, max probability: 0.231}
vqc_scaling: # Fig. 3 is printed without values
  setting: {}
  rows: {}
mps_scaling: # Table IX
  setting: {graph: erdos_renyi}
  rows:
    "12 8": {fidelity: 0.9936}
    "12 16": {fidelity: 0.9940}
    "12 32": {fidelity: 0.9939}
    "24 8": {fidelity: 0.2805}
    "24 16": {fidelity: 0.4860}
    "24 32": {fidelity: 0.6963}
    "32 8": {fidelity: 0.1508}
    "32 16": {fidelity: 0.3527}
    "32 32": {fidelity: 0.7134}
    "40 8": {fidelity: 0.0793}
    "40 16": {fidelity: 0.2218}
    "40 32": {fidelity: 0.7209}

# The IQP paper's Table 2, on its cylinder wake, by model, size and training snapshots.
turbulence:
  rbm 11: {pdf_js: 0.168770, conv_mmd2: 1.472481}
  iqp_published 6 11: {pdf_js: 0.023784, conv_mmd2: 0.952420}
  iqp_published 7 11: {pdf_js: 0.022084, conv_mmd2: 0.942267}
  dcgan small 11: {pdf_js: 0.366758, conv_mmd2: 1.397969}
  dcgan medium 11: {pdf_js: 0.328273, conv_mmd2: 1.407441}
  dcgan large 11: {pdf_js: 0.244852, conv_mmd2: 1.446292}
  dcgan small 100: {pdf_js: 0.135584, conv_mmd2: 1.327760}
  dcgan medium 100: {pdf_js: 0.027695, conv_mmd2: 0.895912}
  dcgan large 100: {pdf_js: 0.012204, conv_mmd2: 0.964874}
