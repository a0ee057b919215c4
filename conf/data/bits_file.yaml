# Your own bitstrings: a table, a list, .npy, .npz or Qiskit's counts as JSON. Set data.path.
_target_: bornbench.data.files.BitsFile
path: ???
