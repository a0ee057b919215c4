# Your own bitstrings: a table, a list, .npy, .npz or what Qiskit or dimod saved. Set data.path.
_target_: bornbench.data.files.BitsFile
path: ???
