# @package _global_
# QCLI against CCI for the built-in data sets, and for any files given as data.path.
tables: [correlation_map]
figures: [correlation_map]
optional_keys: [data.path]
hydra:
  sweeper:
    params:
      experiment: correlation_map
      data: blobs,mrf,iqp_circuit,random_circuit,uniform,kolmogorov,bits_file
