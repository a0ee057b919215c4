# A part takes the top-level keys and groups that its constructor names, and a run logs only those.
defaults:
  - graph: erdos_renyi
  - sampler: gibbs
  - backend: native
  - qpu: ideal
  - ansatz: clique
  - data: blobs
  - model: iqp
  # After the others, so that an experiment can change their defaults.
  - experiment: ess
  - _self_
  - sweeps: null

n: 10 # variables in a generated graph
seed: 0 # fixes the instance, and every random stream
chi: 32 # the bond dimension of an MPS
device: cpu # or cuda, for the models that train through torch
train: {} # steps, restarts, optimizer, lr, loss; each model has its own defaults

# How a sweep is run. None of these is part of a run's identity.
force: false # run again what has already finished
workers: null # processes; by default, cores / threads
threads: 1 # per process; more can change the last digits of a result
time_limit: null # seconds that one job may take
tables: [] # printed in place of the plain summary
figures: [] # drawn into outputs/ at the end
extra_columns: [] # logged metrics to add to the summary and the report
rival: null # the choice that the others are compared with; by default, the best
optional_keys: [] # cells that need one of these keys are left out unless it is given
exclusive_keys: [] # once one of these keys is given, cells that do not take it are left out
