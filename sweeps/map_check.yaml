# @package _global_
# Whether QCLI and CCI predict IQP's lead, on the built-in data and on any files given as data.path.
tables: [map_check]
figures: [map_check]
optional_keys: [data.path]
# QCLI and CCI depend on the bits and the rows, so the built-in sets share both.
n: 12
cases:
  - - data=blobs,mrf,iqp_circuit,random_circuit,uniform,cardinality,parity
    - data.rows=3000
    - seed=0,1
  - [data=bits_file]
hydra:
  sweeper:
    params:
      experiment: map_check
      model: iqp
